"""Putting the tables of one read together as Flows."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.data import rules
from nsim_jax.data.attributes import Attribute, Tables, share_sizes
from nsim_jax.data.cells import name_key
from nsim_jax.data.costs import Coordinates, CostTable
from nsim_jax.data.flows import Flows
from nsim_jax.data.layout import Layout, at_zones, in_list, on_grid, suits_grid
from nsim_jax.data.matrices import one_system
from nsim_jax.data.pairs import check_codes, check_distinct
from nsim_jax.data.sources import Cost, find_cost, find_flow
from nsim_jax.errors import NsimError, counted, first_few

_NO_PERIODS = pd.Index([""])
Lookup = Coordinates | CostTable
Sizes = dict[str, tuple[str, Attribute]]


def assemble(tables: Tables, notes: list[str], files: tuple[Path, ...], row_labels: pd.Index | None) -> Flows:
    pairs, request = tables.pairs, tables.request
    flow_name, flow = find_flow(tables, notes)
    listed = check_distinct(pairs)
    check_codes(pairs, flow, known=bool(tables.zones))
    cost = find_cost(tables)
    zone_tables = set(tables.zones.values())
    if request.same_zones is None and len(zone_tables) == 2:
        same_zones = False
    elif isinstance(cost.lookup, CostTable) and pairs.twin.max() >= 0:  # It also has the pairs not listed.
        same_zones = rules.are_same_zones(cost.lookup.own, cost.lookup.cost, request, len(tables.zones) == 2)
    else:
        same_zones = rules.are_same_zones(pairs, cost.rows, request, len(tables.zones) == 2)

    sizes, attributes = _attributes(tables, cost)
    if flow_name is not None and name_key(flow_name) in map(name_key, [*attributes, cost.name or ""]):
        raise NsimError(f"{flow_name} is the flow, so it cannot also explain the flow. Name another column.")
    absent, within_too = rules.count_absent(pairs, same_zones, request)
    lookup, why_not = _lookup_for_absent(tables, flow, cost, attributes) if absent else (None, "")
    origins, destinations = pairs.codes["origin"], pairs.codes["destination"]
    if lookup and same_zones and origins != destinations and one_system(origins, destinations):
        # A zone that sends nothing is missing from the origins only because zeros are left out.
        tables = Tables(pairs := pairs.squared(), tables.zones, tables.costs, request)
        cost = find_cost(tables)
        sizes, attributes = _attributes(tables, cost)
        share_sizes(sizes, pairs)
        attributes |= dict(sizes.values())
        absent, _ = rules.count_absent(pairs, same_zones, request)
        lookup, why_not = _lookup_for_absent(tables, flow, cost, attributes)
        listed = None

    _note_sources(tables, flow_name, cost, sizes, notes)
    rows = rules.judge_rows(pairs, flow, cost.rows, cost.source, sizes, same_zones, request, notes)
    kept = int(np.count_nonzero(rows.kept))
    more = lookup.cells(pairs.grid, request.max_cost) if lookup else None
    if (lookup and more is None) or suits_grid(kept, pairs.grid):
        layout = on_grid(pairs, request.max_cost)
    else:
        layout = in_list(pairs, rows.kept, more, request.max_cost)

    columns = {name: _cells(tables, layout, cost, name, a, rows.kept) for name, a in attributes.items()}
    if cost.name is not None:
        columns = {cost.name: _cost_cells(layout, cost, lookup), **columns}
    within = None
    if same_zones and (lookup or request.intrazonal == "model"):
        within = pairs.twin[layout.index["origin"]] == layout.index["destination"]

    if lookup:
        possible = _possible_absent(tables, layout, cost, columns, rows, within, within_too)
        layout.from_rows(rows.kept, possible)
        zeros = int(np.count_nonzero(possible)) - kept
        rest = f"; the other {absent - zeros:,} take no part" if zeros < absent else ""
        kind = "Counted as zeros" if flow is not None else "Taking part, as in the fit"
        notes.append(f"{kind}: {counted(zeros)} that the table leaves out{rest}. --absent unknown overrides.")
    else:
        if listed is not None and len(layout.shape) == 3:
            possible = listed.reshape(layout.shape)
            if kept < len(pairs):
                listed[pairs.cell[~rows.kept]] = False
        else:
            possible = layout.from_rows(rows.kept, np.zeros(layout.shape, bool))
        if absent:
            notes.append(f"Taking no part: {counted(absent)} that the table leaves out, {why_not}.")
    if request.intrazonal == "model" and within is not None and cost.name is not None:
        cells = columns[cost.name]
        columns[cost.name] = np.where(within & ~(cells >= 0), 0.0, cells)

    options = _options(
        tables, flow_name, cost, sizes, same_zones, ("zero" if lookup else "unknown") if absent else None
    )
    codes = pairs.codes
    origin_codes = pd.Index(codes["origin"])
    xy = cost.coordinates
    return Flows(
        origins=origin_codes,
        destinations=origin_codes if codes["origin"] == codes["destination"] else pd.Index(codes["destination"]),
        periods=_NO_PERIODS if codes["period"] == [""] else pd.Index(codes["period"]),
        same_zones=same_zones,
        shape=layout.shape,
        **layout.index,
        possible=possible,
        intrazonal=within if request.intrazonal == "model" else None,
        columns=columns,
        levels={name: a.levels for name, a in attributes.items() if a.levels is not None},
        cost_name=cost.name,
        origin_size_name=sizes["origin"][0] if "origin" in sizes else None,
        destination_size_name=sizes["destination"][0] if "destination" in sizes else None,
        covariates=request.covariates,
        row_cell=layout.row_cell,
        row_period=pairs.index["period"],
        row_origin=pairs.index["origin"],
        row_destination=pairs.index["destination"],
        row_flow=flow,
        row_impossible=rows.impossible,
        row_infinite=_infinite_rows(cost, rows),
        row_labels=row_labels,
        origin_total=tables.total("origin"),
        destination_total=tables.total("destination"),
        origin_xy=xy.origin if xy else None,
        destination_xy=xy.destination if xy else None,
        geographic=xy.geographic if xy else False,
        source=pairs.source,
        files=files,
        options=options,
        notes=tuple(notes),
    )


def _attributes(tables: Tables, cost: Cost) -> tuple[Sizes, dict[str, Attribute]]:
    """The sizes by side, and all that is not the cost by name."""
    sizes = tables.sizes()
    attributes = dict(sizes.values())
    attributes |= tables.covariates({*attributes, cost.name})
    if cost.name in attributes:
        raise NsimError(f"{cost.name} is named both as the cost and as a size. Name two columns.")
    return sizes, attributes


def _lookup_for_absent(
    tables: Tables, flow: np.ndarray | None, cost: Cost, attributes: dict[str, Attribute]
) -> tuple[Lookup | None, str]:
    """What gives absent pairs their cost if they are zeros, or else why they are not.

    Columns of the flow table that belong to zones are replaced in `attributes`, so that they extend.
    """
    request = tables.request
    if reason := rules.why_not_zeros(flow, request):
        return None, reason
    lookup, lack = (
        cost.lookup,
        "their cost is not known (--costs, or --zones with coordinates, would give it)",
    )
    if lookup is None and cost.coordinates is not None and cost.rows is not None:
        lookup = cost.coordinates.matching(tables.pairs, cost.rows)
        lack = f"their cost is not known ({cost.name} does not follow from the coordinates; give --costs)"
    for name, attribute in attributes.items():
        if lookup and attribute.of == "rows":
            if extended := tables.extended(name, attribute):
                attributes[name] = extended
            else:
                lookup, lack = None, f"their {name} is not known (a column of --costs would give it)"
    if lookup is None and request.absent == "zero":
        raise NsimError(f"The pairs that {tables.pairs.source} leaves out cannot be zeros: {lack}.")
    unlike = ", though they were zeros in the fit," if request.like.get("absent") == "zero" else ""
    return lookup, f"since{unlike} {lack}"


def _cells(tables: Tables, layout: Layout, cost: Cost, name: str, attribute: Attribute, kept: np.ndarray) -> np.ndarray:
    pairs, values = tables.pairs, attribute.values
    if attribute.of == "costs":
        assert isinstance(cost.lookup, CostTable)
        rules.check_filled(pairs, name, attribute, cost.lookup.at(pairs.index, values), kept)
        return cost.lookup.at(layout.index, values)
    if not np.isfinite(values).all():
        of_rows = values if attribute.of == "rows" else at_zones(values, pairs.index, attribute.of)
        rules.check_filled(pairs, name, attribute, of_rows, kept)
    return layout.from_rows(values) if attribute.of == "rows" else layout.from_zones(values, attribute.of)


def _cost_cells(layout: Layout, cost: Cost, lookup: Lookup | None) -> np.ndarray:
    assert cost.rows is not None
    if lookup is None:
        return layout.from_rows(cost.rows)
    cells = lookup.at(layout.index)
    if cost.kind != "column":
        return cells
    return layout.from_rows(cost.rows, cells if cells.shape == layout.shape else cells.repeat(layout.shape[0], 0))


def _possible_absent(
    tables: Tables,
    layout: Layout,
    cost: Cost,
    columns: dict[str, np.ndarray],
    rows: rules.RowRules,
    within: np.ndarray | None,
    within_too: bool,
) -> np.ndarray:
    """Where a pair without a row is a zero: everything is known of it, and its cost allows it."""
    request = tables.request
    assert cost.name is not None and cost.rows is not None
    costs = np.broadcast_to(columns[cost.name], layout.shape)
    possible = np.less_equal(costs, request.max_cost or np.finfo(float).max, order="C")
    if within is not None:
        own = np.nonzero(np.broadcast_to(within, layout.shape))
        if request.intrazonal == "exclude" or not within_too:
            possible[own] = False
        elif request.intrazonal == "model":
            possible[own] = ~np.isinf(costs[own])
        else:
            possible[own] &= ~rules.vanishing(costs[own], cost.rows, rows.within)
    for name, values in columns.items():
        if name != cost.name and not (known := np.isfinite(values)).all():
            possible &= known
    return possible


def _infinite_rows(cost: Cost, rows: rules.RowRules) -> np.ndarray:
    if cost.kind != "column" or cost.rows is None:
        return np.zeros(0, int)
    impossible = np.flatnonzero(rows.impossible)
    return impossible[np.isinf(cost.rows[impossible])]


def _note_sources(tables: Tables, flow_name: str | None, cost: Cost, sizes: Sizes, notes: list[str]) -> None:
    if cost.kind == "coordinates" and cost.coordinates is not None:
        notes.append(
            "Costs are great-circle distances in km."
            if cost.coordinates.geographic
            else "Costs are straight lines in the coordinates' unit; if that is degrees, name them lon, lat."
        )
        if cost.coordinates.scale != 1:
            notes.append(
                f"They are multiplied by {cost.coordinates.scale:.4g}, to the unit of the earlier {cost.name}."
            )
    for name, zones in tables.overridden([name for name, _ in sizes.values()]).items():
        notes.append(f"{name} comes from the column of {tables.pairs.source}, not from {zones.source}.")
    if cost.kind == "costs" and tables.costs is not tables.pairs and tables.pairs.header.find(cost.name):
        notes.append(f"Costs come from {cost.source}, not from the column of {tables.pairs.source}.")
    if "destination" not in sizes and not tables.request.like:
        for source, offered in tables.possible_sizes([flow_name, cost.name]).items():
            notes.append(f"No size is used; --size can name one of {first_few(offered, shown=12)} in {source}.")


def _options(
    tables: Tables, flow_name: str | None, cost: Cost, sizes: Sizes, same_zones: bool, absent: str | None
) -> dict[str, Any]:
    pairs, request = tables.pairs, tables.request
    like = {
        **{role: str(column) for role, column in pairs.key_columns.items()},
        "flow": flow_name,
        "cost": cost.name,
        "cost_from": cost.kind,
        "cost_scale": cost.scale(pairs),
        "size": sizes["destination"][0] if "destination" in sizes else None,
        "origin_size": sizes["origin"][0] if "origin" in sizes else None,
        "zone": request.zone,
        "coordinates": request.coordinates and list(request.coordinates),
        "absent": absent or request.absent,
        "absent_within": request.zeros_within or None,
        "same_zones": same_zones if pairs.twin.max() >= 0 else None,
    }
    return {
        "covariates": list(request.covariates),
        "intrazonal": request.intrazonal,
        "max_cost": request.max_cost,
        "same_zones": request.same_zones,
        "rows": request.rows,
        "like": {role: value for role, value in like.items() if value is not None},
    }
