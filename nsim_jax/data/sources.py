"""Opening the tables of one read, and settling where its flows and costs come from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nsim_jax.data.attributes import Tables
from nsim_jax.data.cells import name_key
from nsim_jax.data.costs import Coordinates, CostTable
from nsim_jax.data.flows import ENDS
from nsim_jax.data.layout import BYTES_PER_PAIR
from nsim_jax.data.matrices import cell_table
from nsim_jax.data.pairs import Axes, Pairs, read_pairs
from nsim_jax.data.request import Request, split_term
from nsim_jax.data.zones import Zones
from nsim_jax.errors import NsimError, first_few
from nsim_jax.memory import require_memory


@dataclass(frozen=True)
class Cost:
    name: str | None
    rows: np.ndarray | None
    """The cost of each row of the flow table."""
    kind: str | None
    """`column`, `costs` or `coordinates`."""
    source: str
    lookup: Coordinates | CostTable | None
    """Gives the cost of other pairs too."""
    coordinates: Coordinates | None

    def scale(self, pairs: Pairs) -> dict[str, float] | None:
        """The cost of a unit of distance between the coordinates, by that unit: 0 if it does not follow from them."""
        if self.coordinates is None or self.rows is None or self.kind == "costs":
            return None
        matched: Coordinates | None = self.coordinates
        if self.kind == "column":
            matched = self.coordinates.matching(pairs, self.rows, every=1 + len(pairs) // 20_000)
        return {self.coordinates.unit: matched.scale if matched else 0.0}


def open_tables(
    data: Any,
    zones: Any,
    destination_zones: Any,
    costs: Any,
    sheet: str | None,
    request: Request,
    notes: list[str],
) -> Tables:
    sides = {}
    if zones is not None:
        sides = dict.fromkeys(ENDS, Zones(zones, request))
    if destination_zones is not None:
        sides["destination"] = Zones(destination_zones, request)
    if not sides and (request.zone or request.coordinates):
        raise NsimError("--zone and --coordinates name columns of a zone table. Give that table with --zones.")

    def zone_order(shape: tuple[int, int]) -> Axes | None:
        if len(sides) < 2:
            return None
        axes = sides["origin"].own_codes(), sides["destination"].own_codes()
        if tuple(map(len, axes)) != shape:
            raise NsimError(
                f"A {shape[0]} by {shape[1]} matrix without codes does not fit {len(axes[0])} origins and "
                f"{len(axes[1])} destinations in the zone table. Give it as a DataFrame with zone codes."
            )
        return axes

    def flow_order(shape: tuple[int, int]) -> Axes | None:
        return pairs.axes if pairs.axes and tuple(map(len, pairs.axes)) == shape else zone_order(shape)

    if data is not None:
        pairs = read_pairs(data, request, "flow", notes, sheet, zone_order)
        cost_pairs = None if costs is None else read_pairs(costs, request, "cost", notes, order=flow_order)
    elif costs is not None:
        pairs = cost_pairs = read_pairs(costs, request, "cost", notes, sheet, zone_order)
    elif len(sides) == 2:
        origins, destinations = (sides[side].own_codes() for side in ENDS)
        count = len(origins) * len(destinations)
        remedy = "Give a table of the pairs that matter."
        require_memory(2 * BYTES_PER_PAIR * count, f"A table of all {count:,} pairs of zones", remedy)
        table = cell_table(origins, destinations, {}, "the zone table")
        table.attrs.clear()
        pairs, cost_pairs = read_pairs(table, request, "flow", notes), None
    else:
        raise NsimError("There is nothing to read. Give a table of flows, of zones or of costs.")
    for zone_table in dict.fromkeys(sides.values()):
        wanted = {code for side in sides if sides[side] is zone_table for code in pairs.codes[side]}
        zone_table.match(wanted, pairs.source, notes)
    return Tables(pairs, sides, cost_pairs, request)


def find_flow(tables: Tables, notes: list[str]) -> tuple[str | None, np.ndarray | None]:
    """The flow column's name and a copy of its values."""
    pairs, request = tables.pairs, tables.request
    if request.flow is not None:
        column = _require(pairs, request.flow)
    else:
        column = pairs.header.find(*request.names("flow", "flow"))
    others = pairs.other_columns() if column is None else []
    if pairs.axes is not None and len(others) == 1 and pairs is not tables.costs:
        taken = [*request.names("cost", "distance"), *(split_term(term)[1] for term in request.covariates)]
        column = None if name_key(others[0]) in map(name_key, taken) else others[0]
    if column is None:
        if others and not request.like and pairs is not tables.costs:
            notes.append(
                f"{pairs.source} has no column named flow; --flow can name one of {first_few(others, shown=12)}."
            )
        return None, None
    flow = pairs.numbers(column, copy=True)
    if not (flow.min() >= 0 and flow.max() < np.inf):
        pairs.refuse(
            (flow < 0) | np.isinf(flow),
            "the flow is negative or infinite",
            "Correct it, or empty the cell if it is unknown.",
        )
        if np.isnan(flow).all():
            notes.append(f"Column {column} of {pairs.source} is empty, so the table has no flows.")
            return None, None
        notes.append(f"Unknown, not zero: the {np.count_nonzero(np.isnan(flow)):,} flows whose cell is empty.")
    return str(column), flow


def find_cost(tables: Tables) -> Cost:
    """From the cost table, else from a column of the flow table, else from coordinates."""
    pairs, costs, request = tables.pairs, tables.costs, tables.request
    names = request.names("cost", "distance")
    if costs is not None:
        column = costs.header.find(*names) if request.cost is None else _require(costs, request.cost)
        if column is None:
            others = [costs.header.find("cost")] if costs.header.find("cost") else costs.other_columns()
            if len(others) != 1:
                listed = first_few(costs.table.attrs.get("matrices", others), shown=30) or "no other column"
                raise NsimError(f"Name the cost with --cost: {costs.source} has {listed}.")
            column = others[0]
            names = (*names[:-1], str(column))
        lookup = CostTable(costs, column, pairs)
        return Cost(names[0], lookup.at(pairs.index), "costs", costs.source, lookup, tables.coordinates(False))
    if (column := pairs.header.find(*names)) is not None:
        return Cost(names[0], pairs.numbers(column), "column", pairs.source, None, tables.coordinates(False))
    if request.cost is not None and name_key(request.cost) != "distance":
        _require(pairs, request.cost)
    if (coordinates := tables.coordinates(True)) is None:
        if request.cost is not None:
            _require(pairs, request.cost)
        return Cost(None, None, None, pairs.source, None, None)
    earlier, scale = request.like.get("cost_from"), request.like.get("cost_scale", {}).get(coordinates.unit)
    other_kind = scale == 0 or earlier == "costs" or (earlier == "column" and name_key(names[0]) != "distance")
    if request.cost is None and scale:
        coordinates = replace(coordinates, scale=scale)
    elif request.cost is None and other_kind:
        raise NsimError(
            f"The fit's cost was {names[0]} from a table, and {pairs.source} has only coordinates. "
            "Give its costs too; with --cost distance, the distances between the coordinates are used."
        )
    return Cost(names[0], coordinates.at(pairs.index), "coordinates", pairs.source, coordinates, coordinates)


def _require(pairs: Pairs, name: str) -> Any:
    if pairs.header.find(name) is None and (matrices := pairs.table.attrs.get("matrices")):
        raise NsimError(f"{pairs.source} has no matrix {name!r}; it has {first_few(matrices, shown=30)}.")
    return pairs.header.require(name)
