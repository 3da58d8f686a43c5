"""Wide matrices, turned into long tables with one row for each cell."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.data.cells import holds_text, is_number, labels, loose, name_key, numbers
from nsim_jax.errors import NsimError, first_few
from nsim_jax.memory import require_memory

TOTALS = frozenset({"total", "totals", "grand total", "subtotal"})
MAYBE_TOTALS = frozenset({"all", "sum"})  # Also the codes of real airports.
_ROLE = re.compile(r"(?<![a-z])(?:(origins?|orig|from|o)|destinations?|dest|to|d)(?![a-z])")
_NOT_ZONES = frozenset(
    {
        "origin",
        "destination",
        "from",
        "flow",
        "trips",
        "count",
        "distance",
        "cost",
        "lon",
        "lat",
        "population",
    }
)


def one_system(origins: Collection[str], destinations: Collection[str]) -> bool:
    """Whether these look like one set of zones, of which a few send or receive nothing."""
    return 3 * min(len(origins), len(destinations)) > 2 * len({*origins, *destinations})


def cell_table(
    origins: Sequence[str],
    destinations: Sequence[str],
    matrices: dict[str, Any],
    source: str,
    flip: bool = False,
) -> pd.DataFrame:
    """Row by row through the matrices. With `flip`, `origins` label the rows but are destinations."""
    rows, columns = len(origins), len(destinations)
    require_memory(
        rows * columns * (48 + 8 * len(matrices)),
        f"Reading the {rows:,} by {columns:,} cells of {source}",
        "Give a long table of the pairs that matter, or coordinates with --max-cost.",
    )
    down = pd.Categorical.from_codes(np.repeat(np.arange(rows, dtype=np.int32), columns), origins)
    across = pd.Categorical.from_codes(np.tile(np.arange(columns, dtype=np.int32), rows), destinations)
    values = {name: np.asarray(matrix, float).ravel() for name, matrix in matrices.items()}
    table = pd.DataFrame(
        {"origin": across if flip else down, "destination": down if flip else across, **values}, copy=False
    )
    table.attrs["axes"] = (tuple(destinations), tuple(origins)) if flip else (tuple(origins), tuple(destinations))
    return table


def has_no_codes(table: pd.DataFrame) -> bool:
    """As a NumPy matrix has none."""
    return all(isinstance(axis, pd.RangeIndex) and axis.start == 0 for axis in table.axes)


def _split(table: pd.DataFrame, in_file: bool) -> tuple[str, list[str], pd.DataFrame]:
    """A matrix's corner cell, its rows' codes, and the rest."""
    names = set(labels(table.columns))
    texts = [k for k, dtype in enumerate(table.dtypes) if dtype.kind not in "fiub"]
    index = table.index
    if not in_file and (0 not in texts or names.intersection(labels(index))):
        counter = index.name is None and index.dtype.kind == "i" and isinstance(table.columns[0], str)
        if not counter or names == set(labels(index)):
            return str(index.name or ""), labels(index), table
    keys = set(map(loose, names))

    def holds_codes(k: int) -> bool:
        codes = set(map(loose, labels(table.iloc[:, k])))
        if k == 0 or k in texts:
            return bool(codes & keys)
        return len(codes) == len(table) and codes <= keys and not is_number(str(table.columns[k]))

    first = next(filter(holds_codes, sorted({*range(min(2, table.shape[1])), *texts[:3]})), 0)
    rest = [k for k in range(table.shape[1]) if k != first]
    return str(table.columns[first]), labels(table.iloc[:, first]), table.iloc[:, rest]


def _spelled_alike(down: list[str], across: list[str]) -> tuple[list[str], list[str]]:
    """Spreadsheets drop leading zeros from one axis, and people type a header in capitals."""
    keys = [[loose(code) for code in axis] for axis in (down, across)]
    if set(keys[0]) != set(keys[1]) or not len(set(keys[0])) == len(down) == len(across):
        return down, across
    spelling = dict(zip(keys[0], down, strict=True))
    for key, code in zip(keys[1], across, strict=True):
        spelling[key] = max(spelling[key], code, key=len)
    return [spelling[key] for key in keys[0]], [spelling[key] for key in keys[1]]


def from_wide(
    table: pd.DataFrame, source: str, name: str, rows: str | None, in_file: bool, notes: list[str]
) -> pd.DataFrame | None:
    """The long form of a matrix, with its values in column `name`; None if the table is no matrix."""
    if table.shape[1] < 1 or table.columns.nlevels > 1 or table.index.nlevels > 1:
        return None
    corner, down, table = _split(table, in_file)
    across = labels(table.columns)
    zones = [k for k in range(len(across)) if not holds_text(table.iloc[:, k])]
    if len(zones) < len(across) and {loose(across[k]) for k in zones} >= set(map(loose, down)):
        table, across = table.iloc[:, zones], [across[k] for k in zones]  # Without the zones' names.
    down, across = _spelled_alike(down, across)
    shared = set(down) & set(across)
    repeated = [code for axis in (down, across) for code, count in Counter(axis).items() if code and count > 1]
    if 2 * len(shared) <= min(len(set(down)), len(across)):
        doubtful = len(zones) < len(across) or _NOT_ZONES & set(map(name_key, across)) or _mixed(across)
        if not across or repeated or (doubtful and rows is None):
            return None
    if repeated:
        raise NsimError(f"{source} is a matrix, but lists {first_few(repeated)} twice. Keep one of each.")

    role = _ROLE.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", corner).lower())
    unnamed = not corner or corner.startswith("Unnamed: ")
    unlabelled = len(down) == len(across) + 1 and not shared and all(map(is_number, down))
    if not (role or unnamed or rows) and unlabelled:
        raise NsimError(
            f"{source} looks like a matrix with no codes for its rows. Add them as a first column, "
            "or give --rows origins if that column holds them."
        )
    if nameless := [k for k, code in enumerate(across) if not code or code.startswith("Unnamed: ")]:
        raise NsimError(
            f"{source}: column {nameless[0] + 2} has no name. A matrix needs one row of zone codes above it, "
            "and a long table the columns origin and destination."
        )
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in table.dtypes):
        values = table.to_numpy(float)
    else:
        values = np.column_stack([numbers(table, column, source) for column in table.columns])

    keep_rows, keep_columns = ~_margins(down, values), ~_margins(across, values.T)
    for row in np.flatnonzero(keep_rows):
        if not down[row] or (shared and down[row] not in shared and np.isnan(values[row]).all()):
            lack = f"({down[row][:60]!r}) has no numbers" if down[row] else "has no zone code"
            raise NsimError(f"{source}, row {table.index[row]} {lack}. Delete it if it is a note or a total.")
    if not (keep_rows.any() and keep_columns.any()):
        raise NsimError(f"{source} holds nothing but totals. Give the table of the zones themselves.")
    if not (keep_rows.all() and keep_columns.all()):
        notes.append(f"The totals at the edge of {source} are not read as a zone.")
        values = values[np.ix_(keep_rows, keep_columns)]
        down = [code for code, kept in zip(down, keep_rows, strict=True) if kept]
        across = [code for code, kept in zip(across, keep_columns, strict=True) if kept]

    flip = not role[1] if role else rows == "destinations"
    if role and rows and flip != (rows == "destinations"):
        notes.append(f"--rows does not apply to {source}, whose corner cell says {corner!r}.")
    notes.append(f"{source} is read as a matrix with {'destinations' if flip else 'origins'} in its rows.")
    if one_system(down, across) and (odd := sorted({*down} ^ {*across})):
        notes.append(f"On one axis of {source} only: {first_few(odd)}.")
    return cell_table(down, across, {name: values}, source, flip)


def _mixed(header: list[str]) -> bool:
    """Words beside numbers, as in a first row of data."""
    return len({is_number(name) for name in header if name.casefold() not in TOTALS | MAYBE_TOTALS}) > 1


def _margins(codes: list[str], values: np.ndarray) -> np.ndarray:
    """The rows that hold totals: by their name, or in any language by being the sum of the rest."""
    found = np.array([code.casefold().rstrip(":") in TOTALS for code in codes], bool)
    named = [k for k, code in enumerate(codes) if code.casefold() in MAYBE_TOTALS]
    for row in {*named, 0, len(codes) - 1} if len(codes) > 2 and not found.any() else ():
        own = np.nan_to_num(values[row])
        telling = row in named or (len(codes) > 3 and np.count_nonzero(own) > 2)
        if telling and own.any() and np.isfinite(values[row]).all():
            rest = np.nansum(values, axis=0) - own
            found[row] = np.allclose(own, rest, rtol=1e-3 if row in named else 1e-6, atol=0)
    return found
