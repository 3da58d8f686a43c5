"""What changes between two tables, and how sure the model is of it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from nsim_jax.api.changed import Reading, input_notes, read_changed, zone_notes
from nsim_jax.api.intervals import interval, interval_notes
from nsim_jax.api.predictor import Predictor
from nsim_jax.api.summary import Result, Summary, number
from nsim_jax.api.tables import labelled
from nsim_jax.data.flows import ENDS, Flows, positions
from nsim_jax.memory import require_memory
from nsim_jax.models.allocation import predicted_flows
from nsim_jax.models.changes import MEASURES, Outcome, Table, as_replicate, outcomes, pair_changes
from nsim_jax.models.model import Model
from nsim_jax.models.profile import cost_of

_SHOWN = 10
_BYTES_PER_PAIR = 220
_ROUNDING = 1e-9
"""A change of this share of the base is what balancing leaves over."""


@dataclass(frozen=True, eq=False, repr=False)
class Scenario(Result):
    """Each table has the columns base, changed, change, change_low and change_high."""

    pairs: pd.DataFrame
    origins: pd.DataFrame
    destinations: pd.DataFrame
    overall: pd.DataFrame
    """Accessibility, the mean cost and the total flow."""
    notes: list[str]
    level: float
    base: Flows
    changed: Flows

    def summary(self) -> Summary:
        flow, cost = (self.overall.set_index("measure").loc[name] for name in ("flow", "mean_cost"))
        band = (
            ""
            if np.isnan(cost.change_low)
            else f" ({self.level:.0%} interval {number(cost.change_low)} to {number(cost.change_high)})"
        )
        gained, lost = (np.maximum(sign * self.pairs["change"].to_numpy(), 0).sum() for sign in (1, -1))
        finding = (
            f"Of a flow of {number(flow.base)}, some pairs gain {number(gained)} and others lose {number(lost)}. "
            f"The mean cost changes by {number(cost.change)}{band} from {number(cost.base)}."
        )
        if not gained and not lost:
            finding = "No flow changes: the tables differ in nothing that moves this model's flows."
        tables = {"Overall": self.overall}
        for name, table in (
            ("Destinations", self.destinations),
            ("Origins", self.origins),
            ("Pairs", self.pairs),
        ):
            size = table["change"].abs()
            if (moved := size[size > 1e-6 * table["base"]]).size:
                tables[f"{name} that change most"] = table.loc[moved.nlargest(_SHOWN).index]
        return Summary(f"Scenario on {self.base.source}", finding, tables, tuple(self.notes))


class _Union(NamedTuple):
    periods: pd.Index
    origins: pd.Index
    destinations: pd.Index

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self))

    def keys(self, flows: Flows) -> np.ndarray:
        """The flat place among all labels of each pair that takes part."""
        at = [
            positions(whole, own)
            for whole, own in zip(self, (flows.periods, flows.origins, flows.destinations), strict=True)
        ]
        key = (at[0][flows.period] * len(self.origins) + at[1][flows.origin]) * len(self.destinations)
        return np.broadcast_to(key + at[2][flows.destination], flows.shape)[flows.possible]

    def zone_values(self, flows: Flows, end: str, values: np.ndarray) -> np.ndarray:
        """From `(..., the table's zones in each period)` to the same for all labels."""
        whole = np.zeros((len(values), len(self.periods), len(getattr(self, f"{end}s"))))
        at = positions(getattr(self, f"{end}s"), getattr(flows, f"{end}s"))
        whole[:, :, at] = values.reshape(len(values), len(self.periods), len(at))
        return whole.reshape(len(values), whole.shape[1] * whole.shape[2])


def _aligned(union: _Union, tables: tuple[Flows, Flows]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The pairs of either table, and each one's cell in each table or -1."""
    keys = [union.keys(flows) for flows in tables]
    own = [np.flatnonzero(flows.possible) for flows in tables]
    if np.array_equal(keys[0], keys[1]):
        return keys[0], own
    merged = np.sort(np.concatenate(keys), kind="stable")
    merged = merged[np.r_[True, merged[1:] != merged[:-1]]]
    cells = [np.full(len(merged), -1) for _ in tables]
    for placed, key, cell in zip(cells, keys, own, strict=True):
        placed[np.searchsorted(merged, key)] = cell
    return merged, cells


def _columns(flows: list[np.ndarray], band: Any) -> dict[str, np.ndarray]:
    base, changed = flows
    change, low, high = (np.where(abs(x) <= _ROUNDING * abs(base), 0, x) for x in (changed - base, *band))
    return {"base": base, "changed": changed, "change": change, "change_low": low, "change_high": high}


@dataclass(frozen=True)
class _Case:
    """The base or the changed table, with the model's flows on it."""

    flows: Flows
    table: Table
    predicted: np.ndarray
    cells: np.ndarray
    """The cell of each pair of either table, or -1."""


def _band(model: Model, cases: list[_Case], drawn: list[Outcome], change: np.ndarray, level: float) -> np.ndarray:
    """Each pair's interval. `model` holds the replicates that `drawn` came from."""
    band, start = np.array(interval(change, np.zeros(0), level)), 0
    if model.replicates is not None and len(model.replicates.attraction):
        settings, cells = [case.table.setting for case in cases], [case.cells for case in cases]
        for block in pair_changes(model, model.replicates, settings, [each.effects for each in drawn], cells):
            rows = slice(start, start + block.shape[1])
            band[:, rows], start = interval(change[rows], block, level), rows.stop
    return band


def _compared(estimates: list[np.ndarray], samples: list[np.ndarray], level: float) -> dict[str, np.ndarray]:
    spread = samples[1] - samples[0] if samples else np.zeros(0)
    return _columns(estimates, interval(estimates[1] - estimates[0], spread, level))


def _by_zone(
    end: str, union: _Union, cases: list[_Case], point: list[Outcome], drawn: list[Outcome], level: float
) -> pd.DataFrame:
    estimates, samples = (
        [union.zone_values(case.flows, end, getattr(each, end)) for case, each in zip(cases, found, strict=False)]
        for found in (point, drawn)
    )
    period, zone = np.divmod(np.arange(estimates[0].size), len(getattr(union, f"{end}s")))
    other = ENDS[end == "origin"]
    columns = _compared([each[0] for each in estimates], samples, level)
    return labelled(union, period, **{end: zone, other: np.zeros_like(zone)}, **columns).drop(columns=other)


def run(predictor: Predictor, base_data: Any, changed_data: Any, level: float, reading: Reading) -> Scenario:
    model, base = predictor.model, predictor.read(base_data, reading.base)
    require_memory(
        _BYTES_PER_PAIR * base.possible.size,
        f"A scenario on {base.source}",
        "Limit the pairs with --max-cost.",
    )
    changed = read_changed(predictor, base, changed_data, reading.changed)
    notes = [
        *base.notes,
        *(f"In the changed table: {note}" for note in changed.notes if note not in base.notes),
    ]
    before, base_flow, totals = predictor.baseline(base, notes)
    after = predictor.changed(changed, totals, notes)
    notes += zone_notes(model, base, before, changed, after) + input_notes(model, base, changed) + interval_notes(model)

    union = _Union(base.periods, base.origins.union(changed.origins), base.destinations.union(changed.destinations))
    keys, cells = _aligned(union, (base, changed))
    cases = [
        _Case(base, Table.of(base, before, cost_of(base)), base_flow, cells[0]),
        _Case(
            changed,
            Table.of(changed, after, cost_of(changed)),
            predicted_flows(model, changed, after),
            cells[1],
        ),
    ]
    point, drawn = [outcomes(model, case.table, as_replicate(model.weights)) for case in cases], []
    if model.replicates is not None:
        drawn = [outcomes(model, case.table, model.replicates) for case in cases]
        if not (good := drawn[0].balanced & drawn[1].balanced).all():
            notes.append(f"Replicates that could not meet the totals are left out: {np.sum(~good)}.")
        replicates, drawn = jax.tree.map(lambda each: each[good], (model.replicates, drawn))
        model = replace(model, replicates=replicates)

    flows = [np.where(case.cells >= 0, case.predicted.ravel()[case.cells], 0) for case in cases]
    columns = _columns(flows, _band(model, cases, drawn, flows[1] - flows[0], level))
    pairs = labelled(union, *np.unravel_index(keys, union.shape), **columns)
    origins, destinations = (_by_zone(end, union, cases, point, drawn, level) for end in ENDS)
    measures = _compared([each.measures[0] for each in point], [each.measures for each in drawn], level)
    overall = pd.DataFrame({"measure": MEASURES} | measures)
    return Scenario(pairs, origins, destinations, overall, list(dict.fromkeys(notes)), level, base, changed)
