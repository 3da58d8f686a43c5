"""A table whose rows are pairs of zones: the flows, or the costs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.data.cells import Header, encode, loose, natural, numbers
from nsim_jax.data.flows import ENDS, positions
from nsim_jax.data.matrices import MAYBE_TOTALS, TOTALS, cell_table, from_wide, has_no_codes
from nsim_jax.data.request import Request, split_term
from nsim_jax.data.tables import read_table, source_name
from nsim_jax.errors import NsimError, first_few

_USUAL = {"origin": ("origin", "from", "orig"), "destination": ("destination", "to", "dest")}
Axes = tuple[list[str], list[str]]


@dataclass(frozen=True)
class Pairs:
    table: pd.DataFrame
    header: Header
    source: str
    key_columns: dict[str, Any]
    """The columns of origin, destination and, if any, period."""
    codes: dict[str, list[str]]
    """The sorted labels of period, origin and destination."""
    index: dict[str, np.ndarray]
    """Each row's position in `codes`."""
    axes: Axes | None
    """A matrix's own order of origins and destinations."""

    def __len__(self) -> int:
        return len(self.index["origin"])

    @cached_property
    def grid(self) -> tuple[int, int, int]:
        return len(self.codes["period"]), len(self.codes["origin"]), len(self.codes["destination"])

    @cached_property
    def cell(self) -> np.ndarray:
        """Each row's flat position in `grid`."""
        cell = self.zone_in_period("origin") * self.grid[2]
        cell += self.index["destination"]
        return cell

    @cached_property
    def twin(self) -> np.ndarray:
        """Each origin's position among the destinations, or -1."""
        return positions(self.codes["destination"], self.codes["origin"])

    @cached_property
    def same_code_rows(self) -> np.ndarray:
        origin = self.index["origin"]
        same_lists = self.codes["origin"] == self.codes["destination"]
        return ((origin if same_lists else self.twin.take(origin)) == self.index["destination"]).nonzero()[0]

    def zone_in_period(self, side: str) -> np.ndarray:
        """Each row's flat position in `(periods, zones)`."""
        if self.grid[0] == 1:
            return self.index[side]
        return self.index["period"] * len(self.codes[side]) + self.index[side]

    def numbers(self, column: Any, copy: bool = False) -> np.ndarray:
        return numbers(self.table, column, self.source, copy=copy)

    def other_columns(self) -> list[Any]:
        taken = self.key_columns.values()
        return [name for name in self.header.names if name not in taken and not str(name).startswith("Unnamed: ")]

    def pair(self, row: Any) -> str:
        period, origin, destination = (self.codes[role][self.index[role][row]] for role in ("period", *ENDS))
        return f"{origin} to {destination}" + (f" in {period}" if period else "")

    def where(self, row: Any) -> str:
        if self.axes is not None:
            return f"{self.source}, {self.pair(row)}"
        return f"{self.source}, row {self.table.index[row]} ({self.pair(row)})"

    def refuse(self, bad: np.ndarray, problem: str, remedy: str) -> None:
        """Raise for the first of the rows that `bad` marks, if there is one."""
        if count := np.count_nonzero(bad):
            more = f", as in {count - 1:,} more" if count > 1 else ""
            raise NsimError(f"{self.where(bad.argmax())}: {problem}{more}. {remedy}")

    def squared(self) -> "Pairs":
        """With every zone as both an origin and a destination."""
        zones = sorted({*self.codes["origin"], *self.codes["destination"]})
        moved = {side: positions(zones, self.codes[side])[self.index[side]] for side in ENDS}
        return replace(self, codes=self.codes | dict.fromkeys(ENDS, zones), index=self.index | moved)


def read_pairs(
    data: Any, request: Request, holds: str, notes: list[str], sheet: str | None = None, order: Any = None
) -> Pairs:
    """Read a long table or a matrix of `holds`, flow or cost. `order(shape)` names a bare matrix's zones."""
    source = source_name(data, "the table" if holds == "flow" else "the cost table")
    names = {side: request.names(side, *_USUAL[side]) for side in ENDS}
    if holds == "cost":
        names = {side: names[side] + _USUAL[side] for side in ENDS}
    periods = request.names("period")
    terms = [split_term(term) for term in request.covariates]
    matrices = [*request.names("cost", "distance", "cost"), *(name for _, name in terms)]
    table = read_table(
        data,
        codes=[*names["origin"], *names["destination"], *periods, *(n for f, n in terms if f == "C")],
        matrices=[*matrices, *request.names("flow", "flow")] if holds == "flow" else matrices,
        sheet=sheet,
        mapping=request.mapping,
        decimal=request.decimal,
        encoding=request.encoding,
    )
    if not len(table):
        raise NsimError(f"{source} has no rows of data.")
    header = Header(table, source)
    if any(header.find(*names[side]) is None for side in ENDS):
        if "matrices" in table.attrs:
            names = dict(_USUAL)
        else:
            table, names = _made_long(table, data, source, names, holds, request, notes, order)
            header = Header(table, source)
    axes = table.attrs.get("axes") if table is not data else None
    if axes is not None:  # pandas would copy them with every column taken.
        table.attrs.pop("axes")

    keys = {side: header.find(*names[side]) for side in ENDS}
    if keys["origin"] == keys["destination"]:
        raise NsimError(f"Origin and destination are both column {keys['origin']!r} of {source}. Name two columns.")
    if request.period is not None and holds == "flow":
        keys["period"] = header.require(request.period)
    elif (found := header.find(*periods)) is not None:
        keys["period"] = found
    codes, index = {"period": [""]}, {"period": np.zeros(len(table), np.intp)}
    for role, column in keys.items():
        index[role], codes[role] = encode(table[column], natural if role == "period" else None)
        if not codes[role][0]:
            raise NsimError(
                f"{source}, row {table.index[index[role].argmin()]}, has no {role} (column {column}). "
                "Fill it in, or delete the row if it is a total or a note."
            )
    return Pairs(table, header, source, keys, codes, index, axes and (list(axes[0]), list(axes[1])))


def _made_long(
    table: pd.DataFrame,
    data: Any,
    source: str,
    names: dict[str, tuple[str, ...]],
    holds: str,
    request: Request,
    notes: list[str],
    order: Any,
) -> tuple[pd.DataFrame, dict[str, tuple[str, ...]]]:
    """For a table that lacks the columns: they may be in its index, or it may be a matrix."""
    if any(name is not None and name not in table.columns for name in table.index.names):
        flat = table.reset_index()
        if all(Header(flat, source).find(*names[side]) is not None for side in ENDS):
            return flat, names
    value = request.names(holds, "flow" if holds == "flow" else "distance")[0]
    flip = request.rows == "destinations"
    if has_no_codes(table):
        shape = table.shape[::-1] if flip else table.shape
        axes = (order and order(shape)) or [[str(zone) for zone in range(length)] for length in shape]
        values = np.column_stack([numbers(table, column, source) for column in table.columns])
        down, across = axes[::-1] if flip else axes
        return cell_table(down, across, {value: values}, source, flip), dict(_USUAL)
    in_file = bool(source_name(data, "")) and not source.lower().endswith((".parquet", ".pq"))
    long = from_wide(table, source, value, request.rows, in_file, notes)
    if long is None:
        header = Header(table, source)
        side = next(side for side in ENDS if header.find(*names[side]) is None)
        remedy = f"Name it with --{side}" if holds == "flow" else "Name it as in the flow table"
        header.require(names[side][0], f"{remedy}, or add a header row if there is none.")
    assert long is not None
    return long, dict(_USUAL)


def check_distinct(pairs: Pairs) -> np.ndarray | None:
    """Refuse a pair that comes twice. Gives the flat grid of listed pairs, where that is small."""
    cell, cells = pairs.cell, pairs.grid[0] * pairs.grid[1] * pairs.grid[2]
    listed = None
    if cells <= 16 * len(cell):
        listed = np.zeros(cells, bool)
        listed[cell] = True
        if np.count_nonzero(listed) == len(cell):
            return listed
    elif pd.Index(cell).is_unique:
        return None
    again = pd.Index(cell).duplicated().argmax()
    first = (cell == cell[again]).argmax()
    remedy = "" if "period" in pairs.key_columns else ", or name the column that tells them apart with --period"
    raise NsimError(
        f"{pairs.where(again)}: the pair is also in row {pairs.table.index[first]}. "
        f"Add up or remove repeated rows{remedy}."
    )


def check_codes(pairs: Pairs, flow: np.ndarray | None, known: bool) -> None:
    """Refuse totals listed as a zone and, unless the codes are `known`, a zone spelled two ways."""
    earlier: list[str] = []
    spellings: list[str] = []
    for role, codes in pairs.codes.items():
        if len(codes) == 1:
            continue
        spellings = spellings if codes == earlier else list(map(loose, codes))
        earlier = codes
        distinct = set(spellings)
        for word in distinct & (TOTALS | MAYBE_TOTALS):
            rows = pairs.index[role] == spellings.index(word)
            if word in TOTALS or (flow is not None and _adds_up(flow, rows)):
                pairs.refuse(rows, f"the {role} is a total", "Delete the rows of totals.")
        if len(distinct) < len(codes) and not (known and role != "period"):
            _check_spellings(pairs, role, spellings)


def _adds_up(flow: np.ndarray, rows: np.ndarray) -> bool:
    return bool(np.isclose(2 * np.nansum(flow[rows]), np.nansum(flow), rtol=1e-6))


def _check_spellings(pairs: Pairs, role: str, spellings: list[str]) -> None:
    """`a` and `A` are two zones if some partner is listed with both."""
    merged = pd.factorize(np.array(spellings, dtype=object))[0]
    index = pairs.index | {role: merged[pairs.index[role]]}
    cell = np.ravel_multi_index((index["period"], index["origin"], index["destination"]), pairs.grid)
    if pd.Index(cell).is_unique:
        alike = np.flatnonzero(merged == np.bincount(merged).argmax())
        rarest = alike[np.bincount(pairs.index[role])[alike].argmin()]
        pairs.refuse(
            pairs.index[role] == rarest,
            f"{first_few([repr(pairs.codes[role][k]) for k in alike])} look like one {role} spelled two ways",
            "Spell it one way" + ("." if role == "period" else ", or list both in a zone table."),
        )
