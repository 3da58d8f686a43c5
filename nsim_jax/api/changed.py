"""A scenario's changed table: reading it, which zones it closes, and what to tell the user about it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nsim_jax.api.predictor import Predictor
from nsim_jax.data.cells import check_spelled_alike
from nsim_jax.data.flows import ENDS, Flows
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
        changed = predictor.read(data, options)
    except NsimError as error:
        raise type(error)(f"In the changed table: {error}") from error
    if len(base.periods) + len(changed.periods) > 2 and not base.periods.equals(changed.periods):
        raise NsimError(f"{base.source} and {changed.source} cover different periods. Give both the same ones.")
    for end in ENDS:
        check_spelled_alike(changed.source, getattr(changed, f"{end}s"), "the base", getattr(base, f"{end}s"))
    constrained = CONSTRAINED[predictor.model.constraint]
    emptied = {end: _emptied(base, changed, end, by_cost=end not in constrained) for end in ENDS}
    for end, other in (ENDS, ENDS[::-1]):
        closed, zones = emptied[end], getattr(base, f"{end}s")
        if end in constrained and closed.any():
            # A zone whose only listed partners closed has lost its rows too, but its total still stands.
            remaining = ~emptied[other][getattr(base, f"row_{other}")] & ~base.row_impossible
            closed = closed & _has_rows(base, end, remaining)
            reachable = by_zone(base, end, base.possible & ~emptied[other][getattr(base, other)]).any(0)
            if len(lost := zones[emptied[end] & ~closed & reachable].difference(getattr(changed, f"{end}s"))):
                raise NsimError(
                    f"{changed.source} has no row left for {end} {first_few(lost)}, whose flow would go elsewhere. "
                    f"Keep the rows of a closed {other}, and set its size to 0 or its costs to inf."
                )
        if closed.any():
            cells = getattr(changed, f"{end}s").isin(zones[closed])[getattr(changed, end)]
            changed = replace(changed, possible=changed.possible & ~cells)
    return changed


def _has_rows(flows: Flows, end: str, rows: np.ndarray | slice) -> np.ndarray:
    return np.bincount(getattr(flows, f"row_{end}")[rows], minlength=len(getattr(flows, f"{end}s"))) > 0


def _emptied(base: Flows, changed: Flows, end: str, by_cost: bool) -> np.ndarray:
    """Which of the base's zones have had all their rows deleted or, if `by_cost`, made impossible."""
    before, after = (_has_rows(each, end, ~each.row_impossible if by_cost else slice(None)) for each in (base, changed))
    return before & ~getattr(base, f"{end}s").isin(getattr(changed, f"{end}s")[after])


def open_zones(flows: Flows, setting: Setting, end: str) -> pd.Index:
    return getattr(flows, f"{end}s")[by_zone(flows, end, setting.pairs.open).any(0)]


def zone_notes(model: Model, base: Flows, before: Setting, changed: Flows, after: Setting) -> list[str]:
    notes = []
    for end in ENDS:
        earlier, later = open_zones(base, before, end), open_zones(changed, after, end)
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
