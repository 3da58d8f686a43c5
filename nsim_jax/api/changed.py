"""A scenario's changed table: reading it, which zones it closes, and what to tell the user about it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nsim_jax.api.predictor import Predictor
from nsim_jax.data.cells import check_spelled_alike
from nsim_jax.data.flows import ENDS, Flows, positions
from nsim_jax.errors import NsimError, first_few
from nsim_jax.models.allocation import Setting
from nsim_jax.models.cells import CONSTRAINED
from nsim_jax.models.model import Model
from nsim_jax.models.totals import by_zone


class Reading(NamedTuple):
    """The keywords of `read_flows` for the base, and for the changed tables."""

    base: dict[str, Any]
    changed: dict[str, Any]


def read_changed(predictor: Predictor, base: Flows, data: Any, options: dict[str, Any]) -> Flows:
    """Where absent pairs are zeros, they would keep open a zone that the user has closed by its rows."""
    try:
        changed = predictor.after(base).read(data, options)
    except NsimError as error:
        raise type(error)(f"In the changed table: {error}") from error
    if len(base.periods) + len(changed.periods) > 2 and not base.periods.equals(changed.periods):
        raise NsimError(f"{base.source} and {changed.source} cover different periods. Give both the same ones.")
    for end in ENDS:
        check_spelled_alike(changed.source, getattr(changed, f"{end}s"), "the base", getattr(base, f"{end}s"))
    constrained = CONSTRAINED[predictor.model.constraint]
    emptied = {end: _emptied(base, changed, end, by_cost=end not in constrained) for end in ENDS}
    meant = emptied
    if any(zones.any() for zones in emptied.values()):
        meant = {end: _meant_to_close(base, changed, emptied, end, constrained) for end in ENDS}
        _refuse_doubt(base, changed, {end: emptied[end] & ~meant[end] for end in ENDS})
    for end in ENDS:
        at = positions(getattr(base, f"{end}s"), getattr(changed, f"{end}s"))
        listed = _has_rows(changed, end, slice(None))
        # A new zone opens only in the periods in which it has rows.
        if (closed := np.where(at >= 0, meant[end][:, at], ~listed & listed.any(0))).any():
            changed = replace(changed, possible=changed.possible & ~closed[changed.period, getattr(changed, end)])
    return changed


def _meant_to_close(
    base: Flows, changed: Flows, emptied: dict[str, np.ndarray], end: str, constrained: tuple[str, ...]
) -> np.ndarray:
    """The emptied zones, less those that lost their rows only because all their listed partners closed."""
    other, zones = ENDS[end == "origin"], getattr(base, f"{end}s")
    remaining = ~emptied[other][base.row_period, getattr(base, f"row_{other}")] & ~base.row_impossible
    meant = _has_rows(base, end, remaining)
    closed = emptied[end] & (meant | (emptied[end].all(0) & meant.any(0)))
    reachable = by_zone(base, end, base.possible & ~emptied[other][base.period, getattr(base, other)]) > 0
    if len(lost := zones[(emptied[end] & ~closed & reachable).any(0)].difference(getattr(changed, f"{end}s"))):
        raise NsimError(
            f"{changed.source} has no row left for {end} {first_few(lost)}, which has other pairs in reach. Keep the "
            f"rows of a closed {other}, and set its {'total' if other in constrained else 'size'} to 0."
        )
    return closed


def _refuse_doubt(base: Flows, changed: Flows, spared: dict[str, np.ndarray]) -> None:
    """Two zones that were listed only with each other have both lost their rows, and either may be the closed one."""
    rows = (
        spared["origin"][base.row_period, base.row_origin]
        & spared["destination"][base.row_period, base.row_destination]
    )
    origins, destinations = base.origins[base.row_origin[rows]], base.destinations[base.row_destination[rows]]
    if (doubt := origins.isin(changed.origins) | destinations.isin(changed.destinations)).any():
        raise NsimError(
            f"{changed.source} may close origin {origins[doubt][0]} or destination {destinations[doubt][0]}, which "
            "were listed only with each other. Keep their rows, and set the closed one's size or total to 0."
        )


def _has_rows(flows: Flows, end: str, rows: np.ndarray | slice) -> np.ndarray:
    """`(periods, zones)`."""
    found = np.zeros((len(flows.periods), len(getattr(flows, f"{end}s"))), bool)
    found[flows.row_period[rows], getattr(flows, f"row_{end}")[rows]] = True
    return found


def _emptied(base: Flows, changed: Flows, end: str, by_cost: bool) -> np.ndarray:
    """`(periods, the base's zones)`: where all rows were deleted or, if `by_cost`, given an infinite cost."""

    def listed(flows: Flows) -> np.ndarray:
        rows = np.ones(len(flows.row_cell), bool)
        rows[flows.row_infinite] = not by_cost
        return _has_rows(flows, end, rows)

    at = positions(getattr(changed, f"{end}s"), getattr(base, f"{end}s"))
    before, after = listed(base), listed(changed)[:, at] & (at >= 0)
    return (before & ~after) | (before.any(0) & ~after.any(0))


def open_zones(model: Model, flows: Flows, setting: Setting, end: str) -> pd.Index:
    is_open = by_zone(flows, end, setting.pairs.open) > 0
    if end in (ends := CONSTRAINED[model.constraint]):
        is_open &= np.reshape(setting.totals[ends.index(end)], is_open.shape) > 0
    return getattr(flows, f"{end}s")[is_open.any(0)]


def zone_notes(model: Model, base: Flows, before: Setting, changed: Flows, after: Setting) -> list[str]:
    notes = []
    for end in ENDS:
        earlier, later = open_zones(model, base, before, end), open_zones(model, changed, after, end)
        if len(opened := later.difference(earlier)):
            notes.append(f"Opened: {end} {first_few(opened)}.")
        if len(closed := earlier.difference(later)):
            effect = " Their flow is lost." if CONSTRAINED[model.constraint] == (end,) else ""
            notes.append(f"Closed, or left with no open pair: {end} {first_few(closed)}.{effect}")
        if end == "destination" and len(closed) == len(earlier):
            notes.append("No destination of the base is left. To add candidates one at a time, use --sites.")
    return notes


def input_notes(model: Model, base: Flows, changed: Flows) -> list[str]:
    """On edits that the model cannot follow."""
    notes = []
    if changed.row_flow is not None and CONSTRAINED[model.constraint]:
        notes.append(
            "The changed table's flows are not used: totals are the base's, unless it has origin_total or "
            "destination_total."
        )
    for end in CONSTRAINED[model.constraint]:
        names = [getattr(flows, f"{end}_size_name") for flows in (base, changed)]
        if all(names) and base.shape == changed.shape:
            sizes = [
                np.where(flows.possible & base.possible & changed.possible, flows.columns[name], 0)
                for flows, name in zip((base, changed), names, strict=True)
            ]
            if not np.array_equal(sizes[0], sizes[1]) and getattr(changed, f"{end}_total") is None:
                notes.append(
                    f"{end.capitalize()} sizes changed, but the constraint holds their totals. Change {end}_total too."
                )
    return notes
