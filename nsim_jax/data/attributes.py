"""Finding sizes, covariates, totals and coordinates among the flow, zone and cost tables."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.data.cells import encode, holds_text, name_key
from nsim_jax.data.costs import Coordinates
from nsim_jax.data.flows import ENDS, positions
from nsim_jax.data.pairs import Pairs
from nsim_jax.data.request import Request, split_term
from nsim_jax.data.zones import AXES, GEOGRAPHIC_AXES, Zones
from nsim_jax.errors import NsimError, first_few

OTHER_SIDE = dict(zip(ENDS, ENDS[::-1], strict=True))


@dataclass(frozen=True)
class Attribute:
    values: np.ndarray
    of: str
    """`origin` or `destination` for values `(1 or periods, zones)`; `rows` or `costs` for a table's rows."""
    source: str
    levels: list[str] | None = None


class Tables:
    """The tables of one read, and what they offer."""

    def __init__(self, pairs: Pairs, zones: dict[str, Zones], costs: Pairs | None, request: Request) -> None:
        self.pairs, self.zones, self.costs, self.request = pairs, zones, costs, request
        self.zone_rows = {side: zones[side].rows(pairs.codes[side], pairs.codes["period"]) for side in zones}

    def sizes(self) -> dict[str, tuple[str, Attribute]]:
        """Each side's size, where it has one, with its name."""
        request, found = self.request, {}
        for side, role in (("destination", "size"), ("origin", "origin_size")):
            names = request.names(role, f"{side}_size")
            given = getattr(request, role)
            if given is None and side == "origin" and request.size and self._is_zone_column(request.size):
                shared = request.size.removeprefix("destination_")
                names = (shared, *names) if name_key(shared) != "size" else names
            for name in names:
                if size := self._size(name, side):
                    # An earlier table's name is kept, so that the coefficient finds its column.
                    found[side] = (given is None and request.like.get(role)) or size[0], size[1]
                    break
            else:
                if given is not None:
                    raise self._no_such(given)
        return found

    def possible_sizes(self, used: list[str | None]) -> dict[str, list[Any]]:
        """By table, the unused columns that could size the destinations."""
        pairs, zones = self.pairs, self.zones.get("destination")
        used = [*used, "origin_total", "destination_total", *(split_term(term)[1] for term in self.request.covariates)]
        used += [f"destination_{axis}" for axes in AXES for axis in axes]
        taken, found = {name_key(name) for name in used if name}, {}
        found[pairs.source] = [
            column
            for column in pairs.other_columns()
            if name_key(str(column)) not in taken
            and pairs.table[column].dtype.kind in "fiu"
            and self.by_zone(Attribute(pairs.numbers(column), "rows", pairs.source), "destination")
        ]
        if zones is not None:
            found[zones.source] = zones.attributes()
        return {source: columns for source, columns in found.items() if columns}

    def overridden(self, sizes: list[str]) -> dict[str, Zones]:
        """The sizes and covariates that a zone table holds in vain, since the flow table has them too."""
        names = [*sizes, *(split_term(term)[1] for term in self.request.covariates)]
        return {
            name: zones
            for side, zones in self.zones.items()
            for name in names
            if self.pairs.header.find(name) is not None and self._zone_column(name, side, name in sizes) is not None
        }

    def _is_zone_column(self, name: str) -> bool:
        zones = self.zones.get("destination")
        return zones is not None and self.pairs.header.find(name) is None and zones.header.find(name) is not None

    def _size(self, name: str, side: str) -> tuple[str, Attribute] | None:
        pairs = self.pairs
        if (column := pairs.header.find(name)) is not None:
            size = Attribute(pairs.numbers(column), "rows", pairs.source)
            size = self.by_zone(size, side) or size
        elif (column := self._zone_column(name, side, bare=True)) is not None:
            size = self._of_zones(column, side, categorical=False)
            name = name if name_key(name).startswith(side) else f"{side}_{name}"
        else:
            return None
        if not (size.values.min() >= 0 and size.values.max() < np.inf):
            self.refuse(size, (size.values < 0) | np.isinf(size.values), f"{name} is negative or infinite")
            if np.isnan(size.values).all():
                raise NsimError(f"Column {column} of {size.source} is empty. Fill it in or remove it.")
        return name, size

    def covariates(self, held: set[str | None]) -> dict[str, Attribute]:
        """By name, apart from the cost and sizes, which are `held` already."""
        terms = [split_term(term) for term in self.request.covariates]
        found = {}
        for function, name in terms:
            if ("C", name) in terms and (function != "C" or name in held):
                raise NsimError(f"{name} is named both as a category and as a number. Keep one.")
            if name not in held:
                found[name] = self._covariate(name, {"C": True, "log": False}.get(function))
        return found

    def _covariate(self, name: str, categorical: bool | None) -> Attribute:
        for table, of in ((self.costs, "costs"), (self.pairs, "rows")):
            if table is not None and (column := table.header.find(name)) is not None:
                if categorical or (categorical is None and holds_text(table.table[column])):
                    codes, levels = _categories(table.table[column])
                    return Attribute(codes, of, table.source, levels)
                return Attribute(table.numbers(column), of, table.source)
        for side in self.zones:
            if (column := self._zone_column(name, side, bare=False)) is not None:
                return self._of_zones(column, side, categorical)
        if any(zones.header.find(name) is not None for zones in self.zones.values()):
            raise NsimError(f"{name} belongs to zones. Say which end you mean: origin_{name} or destination_{name}.")
        raise self._no_such(name)

    def _zone_column(self, name: str, side: str, bare: bool) -> Any:
        if side not in self.zones:
            return None
        if name_key(name).startswith(side):
            return self.zones[side].header.find(name, name_key(name).removeprefix(side))
        return self.zones[side].header.find(name) if bare else None

    def _of_zones(self, column: Any, side: str, categorical: bool | None) -> Attribute:
        zones, rows = self.zones[side], self.zone_rows[side]
        cells = zones.table[column].iloc[rows[rows >= 0]]
        if categorical or (categorical is None and holds_text(cells)):
            values = np.full(rows.shape, np.nan)
            values[rows >= 0], levels = _categories(cells)
            return Attribute(values, side, zones.source, levels)
        return Attribute(zones.numbers(column, rows), side, zones.source)

    def _no_such(self, name: str) -> NsimError:
        tables = [table for table in (self.pairs, self.costs, *dict.fromkeys(self.zones.values())) if table is not None]
        offers = "; ".join(f"{t.source} has {first_few(t.header.names, shown=20)}" for t in tables)
        return NsimError(f"There is no column {name!r}: {offers}.")

    def by_zone(self, attribute: Attribute, side: str) -> Attribute | None:
        """A column of the flow table as an attribute of zones, if each zone's rows agree on it."""
        pairs, values = self.pairs, attribute.values
        count = len(pairs.codes[side])
        filled = ~np.isnan(values) if np.isnan(values.min()) else slice(None)
        values = values[filled]
        # A gap in one period is not filled from another.
        for periods in dict.fromkeys((1, pairs.grid[0]) if isinstance(filled, slice) else (pairs.grid[0],)):
            zone = (pairs.index[side] if periods == 1 else pairs.zone_in_period(side))[filled]
            collected = np.full(periods * count, np.nan)
            collected[zone] = values
            if (collected.take(zone) == values).all():
                return replace(attribute, values=collected.reshape(periods, count), of=side)
        return None

    def extended(self, name: str, attribute: Attribute) -> Attribute | None:
        """The same for whichever side it belongs to, unless the rows leave that in doubt."""
        found = {side: of_zones for side in ENDS if (of_zones := self.by_zone(attribute, side))}
        for side, of_zones in found.items():
            alike = np.fmin.reduce(of_zones.values, axis=1) == np.fmax.reduce(of_zones.values, axis=1)
            if len(found) == 1 or alike.all() or name_key(name).startswith(side[:4]):
                return of_zones
        return None

    def total(self, side: str) -> np.ndarray | None:
        pairs, name = self.pairs, f"{side}_total"
        if (column := pairs.header.find(name)) is not None:
            listed = Attribute(pairs.numbers(column), "rows", pairs.source)
            if (total := self.by_zone(listed, side)) is None:
                zone = pairs.zone_in_period(side)
                highest = pd.Series(listed.values).groupby(zone).transform("max").to_numpy()
                pairs.refuse(
                    listed.values < highest,
                    f"{name} differs from that in the {side}'s other rows",
                    "Give one total.",
                )
        elif side in self.zones and (column := self.zones[side].header.find(name)) is not None:
            total = self._of_zones(column, side, categorical=False)
        else:
            return None
        assert total is not None
        if np.isnan(total.values).all():
            return None
        shape = (pairs.grid[0], len(pairs.codes[side]))
        has_rows = np.bincount(pairs.zone_in_period(side), minlength=shape[0] * shape[1]).reshape(shape) > 0
        values = np.where(has_rows | (column not in pairs.header.names), total.values, 0.0)
        self.refuse(total, ((values < 0) | np.isinf(values)) & has_rows, f"{name} is negative or infinite")
        # Where every listed zone has a total, those without a row have none to send.
        unlisted = np.nan if np.isnan(values[has_rows]).any() else np.nan_to_num(values, posinf=0.0).clip(0)
        return np.where(has_rows, values, unlisted)

    def coordinates(self, needed: bool) -> Coordinates | None:
        """From the zone table or columns like `origin_lon`. None if some are lacking and not `needed`."""
        found = {side: self._xy(side) for side in ENDS}
        if found["origin"] is None or found["destination"] is None:
            return None
        xy = {side: found[side][0] for side in ENDS}  # type: ignore[index]
        _, geographic, source = found["origin"]
        if geographic != found["destination"][1]:
            raise NsimError("Origins and destinations have different kinds of coordinates. Give both as lon and lat.")
        for side in ENDS:
            other = OTHER_SIDE[side]
            if np.isnan(xy[side]).any() and self.pairs.codes[side] == self.pairs.codes[other] and not self.zones:
                xy[side] = np.where(np.isnan(xy[side]), xy[other], xy[side])
            limit = (360, 90) if geographic else (np.finfo(float).max,) * 2
            if (bad := ~(np.abs(xy[side]) <= limit).all(axis=1)).any():
                if not needed:
                    return None
                problem = "the coordinates are empty" + (" or are not degrees of longitude and latitude" * geographic)
                self.refuse(Attribute(xy[side], side, source), bad[None], problem)
        return Coordinates(xy["origin"], xy["destination"], geographic)

    def _xy(self, side: str) -> tuple[np.ndarray, bool, str] | None:
        if side in self.zones and (axes := self.zones[side].axes()):
            zones, rows = self.zones[side], self.zone_rows[side]
            latest = rows[len(rows) - 1 - (rows[::-1] >= 0).argmax(axis=0), np.arange(rows.shape[1])]
            return (
                np.column_stack([zones.numbers(column, latest) for column in axes[:2]]),
                axes[2],
                zones.source,
            )
        pairs = self.pairs
        for names in AXES if len(pairs.header.names) >= 6 else ():
            if (x := pairs.header.find(f"{side}_{names[0]}")) and (y := pairs.header.find(f"{side}_{names[1]}")):
                found = [self.by_zone(Attribute(pairs.numbers(c), "rows", pairs.source), side) for c in (x, y)]
                if found[0] and found[1] and len(found[0].values) == len(found[1].values) == 1:
                    xy = np.column_stack([found[0].values[0], found[1].values[0]])
                    return xy, names in GEOGRAPHIC_AXES, pairs.source
        return None

    def refuse(self, attribute: Attribute, bad: np.ndarray, problem: str) -> None:
        """Raise with the rows or zones that `bad` marks, if there are any."""
        if attribute.of == "rows":
            self.pairs.refuse(bad, problem, "Correct it.")
        elif bad.any():
            zones = [self.pairs.codes[attribute.of][k] for k in np.flatnonzero(bad.any(axis=0))]
            raise NsimError(f"{attribute.source}: {problem} for zone {first_few(zones)}. Correct it.")


def share_sizes(sizes: dict[str, tuple[str, Attribute]], pairs: Pairs) -> None:
    """A zone listed only as an origin has that size as a destination too, if the two agree elsewhere."""
    if len(sizes) < 2 or any(size.of == "rows" for _, size in sizes.values()):
        return
    for side, other in OTHER_SIDE.items():
        (name, own), theirs = sizes[side], sizes[other][1].values
        place = positions(pairs.codes[other], pairs.codes[side])
        theirs = np.where(place >= 0, theirs[:, place], np.nan)
        if (own.values == theirs).any() and not (np.abs(own.values - theirs) > 0).any():
            sizes[side] = name, replace(own, values=np.where(np.isnan(own.values), theirs, own.values))


def _categories(series: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, levels = encode(series)
    if levels[0]:
        return codes.astype(float), levels
    return np.where(codes == 0, np.nan, codes - 1.0), levels[1:]
