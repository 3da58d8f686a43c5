"""Where a prediction's totals come from: the table's own columns, sums of its flows, or the fit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nsim_jax.data.cells import check_spelled_alike
from nsim_jax.data.flows import ENDS, Flows, positions
from nsim_jax.errors import NsimError, counted, first_few
from nsim_jax.models.allocation import Pairs, Setting, effects_given, setting_of
from nsim_jax.models.cells import CONSTRAINED, constraint_side, zone_sums
from nsim_jax.models.model import Model


class Totals(NamedTuple):
    """Labelled totals `(periods, zones)`, NaN where there is none."""

    periods: Sequence[str]
    origins: Sequence[str]
    destinations: Sequence[str]
    origin: np.ndarray
    destination: np.ndarray

    @classmethod
    def of(cls, flows: Flows, values: np.ndarray, counted: np.ndarray) -> "Totals":
        sent, received = (
            np.where(by_zone(flows, end, counted) > 0, by_zone(flows, end, values), np.nan) for end in ENDS
        )
        return cls(list(flows.periods), list(flows.origins), list(flows.destinations), sent, received)

    def aligned(self, flows: Flows, end: str) -> np.ndarray:
        period = positions(self.periods, flows.periods) if len(self.periods) > 1 else np.zeros(len(flows.periods), int)
        zone = positions(getattr(self, f"{end}s"), getattr(flows, f"{end}s"))
        return np.pad(getattr(self, end), (0, 1), constant_values=np.nan)[np.ix_(period, zone)]


def by_zone(flows: Flows, end: str, values: np.ndarray) -> np.ndarray:
    return zone_sums(constraint_side(flows, end), values).reshape(len(flows.periods), -1)


def observed_flows(flows: Flows, censored_below: int) -> np.ndarray:
    """Every cell's flow: NaN where unknown, and zero where censored."""
    observed = flows.observed()
    if censored_below:
        observed[observed < censored_below] = 0
    return observed


def flow_sums(model: Model, flows: Flows, pairs: Pairs) -> tuple[Totals, np.ndarray]:
    """The totals of the known flows, censored ones included, and which those are."""
    observed = observed_flows(flows, model.censored_below)
    known, flow = ~np.isnan(observed), np.fmax(observed, 0)
    if model.censored_below and (ends := CONSTRAINED[model.constraint]) and flow.any():
        sides = tuple(constraint_side(flows, end) for end in ends)
        flow = effects_given(model, pairs, flow, known & pairs.open, sides)[1]
    return Totals.of(flows, flow, known), known


def _require(flows: Flows, end: str, totals: np.ndarray, pairs: Pairs, inherited: Totals | None) -> np.ndarray:
    missing = np.isnan(totals) & (by_zone(flows, end, pairs.open) > 0)
    if missing.any():
        zones = getattr(flows, f"{end}s")
        if inherited is not None:
            check_spelled_alike(flows.source, zones, "the earlier table", getattr(inherited, f"{end}s"))
        raise NsimError(
            f"{flows.source}: nothing gives the total of {end} {first_few(zones[missing.any(0)])}. "
            f"Add a column {end}_total."
        )
    return np.nan_to_num(totals)


def _reconciled(flows: Flows, totals: dict[str, np.ndarray], notes: list[str]) -> dict[str, np.ndarray]:
    """Bring both sides to one sum in each period. Origins win, unless only the destinations' are stated."""
    only_destinations = flows.origin_total is None and flows.destination_total is not None
    wins, yields = ENDS[::-1] if only_destinations else ENDS
    target, current = totals[wins].sum(1, keepdims=True), totals[yields].sum(1, keepdims=True)
    if not np.allclose(target, current, rtol=1e-6, atol=0):
        notes.append(
            f"The {wins} totals sum to {target.sum():,.6g} and the {yields} totals to {current.sum():,.6g}. "
            f"The {yields} totals were scaled to match{' in each period' * (len(target) > 1)}."
        )
    return totals | {yields: totals[yields] * target / np.where(current > 0, current, 1)}


def resolve(
    model: Model,
    flows: Flows,
    pairs: Pairs,
    inherited: Totals | None,
    notes: list[str],
    use_flows: bool = True,
) -> Setting:
    """Each zone's stated total, else the sum of its known flows, else the inherited one."""
    ends = CONSTRAINED[model.constraint]
    stated = {end: getattr(flows, f"{end}_total") for end in ends}
    for end in ENDS:
        if end not in ends and getattr(flows, f"{end}_total") is not None:
            notes.append(f"{end}_total is not used: the model does not constrain {end}s.")
    sums, known = None, flows.possible
    if use_flows and flows.row_flow is not None and any(t is None or np.isnan(t).any() for t in stated.values()):
        sums, known = flow_sums(model, flows, pairs)

    totals, whole = {}, np.zeros((1,) * len(flows.shape), bool)
    for end in ends:
        shape = (len(flows.periods), len(getattr(flows, f"{end}s")))
        total = np.full(shape, np.nan) if stated[end] is None else stated[end]
        summed = np.zeros(shape, bool) if sums is None else np.isnan(total) & ~np.isnan(getattr(sums, end))
        total = np.where(summed, getattr(sums, end, np.nan), total)
        is_open = by_zone(flows, end, pairs.open) > 0
        if inherited is not None and (gaps := np.isnan(total) & is_open).any():
            total = np.where(gaps, inherited.aligned(flows, end), total)
            if use_flows:
                notes.append(f"The totals of {counted(gaps.any(0).sum(), end)} are those of the fit.")
        totals[end] = _require(flows, end, total, pairs, inherited)
        whole = whole | (~summed & is_open).ravel()[constraint_side(flows, end).index]
    if len(ends) == 2:
        if whole.any() and sums is not None and (flows.possible & ~known).any():
            raise NsimError(
                f"{flows.source}: some totals cover all pairs and others only the known flows, and a double "
                "constraint cannot mix them. Give both origin_total and destination_total for every zone."
            )
        totals = _reconciled(flows, totals, notes)
    return setting_of(model, flows, pairs, totals, known | whole)
