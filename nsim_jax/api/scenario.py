"""What changes between two tables, and how sure the model is of it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from nsim_jax.api.intervals import interval, interval_notes
from nsim_jax.api.predictor import Predictor
from nsim_jax.api.summary import Result, Summary, number
from nsim_jax.api.tables import labelled
from nsim_jax.data.flows import Flows
from nsim_jax.errors import NsimError
from nsim_jax.memory import require_memory
from nsim_jax.models.allocation import predicted_flows
from nsim_jax.models.cells import CONSTRAINED, ENDS
from nsim_jax.models.changes import MEASURES, Table, as_replicate, outcomes, pair_changes
from nsim_jax.models.labels import positions
from nsim_jax.models.model import Model
from nsim_jax.models.profile import cost_of
from nsim_jax.models.totals import by_zone

_SHOWN = 10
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


def same_periods(base: Flows, changed: Flows) -> None:
    if len(base.periods) + len(changed.periods) > 2 and not base.periods.equals(changed.periods):
        raise NsimError(
            f"{base.source} and {changed.source} cover different periods. Give both the same ones."
        )


def _cautions(model: Model, base: Flows, changed: Flows) -> list[str]:
    notes = []
    if changed.row_flow is not None and CONSTRAINED[model.constraint]:
        notes.append(
            "The changed table's flows are not used: totals are the base's, unless it has origin_total or destination_total."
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


def run(
    predictor: Predictor, base_data: Any, changed_data: Any, level: float, options: dict[str, Any]
) -> Scenario:
    model, base = predictor.model, predictor.read(base_data, options)
    require_memory(
        220 * base.possible.size, f"A scenario on {base.source}", "Limit the pairs with --max-cost."
    )
    tables = (base, predictor.read(changed_data, options))
    same_periods(*tables)
    notes = [
        *base.notes,
        *(f"In the changed table: {note}" for note in tables[1].notes if note not in base.notes),
    ]
    before, base_flow, totals = predictor.baseline(base, notes)
    settings = [before, predictor.changed(tables[1], totals, notes)]
    predicted = [base_flow, predicted_flows(model, tables[1], settings[1])]
    sides = [
        Table.of(flows, setting, cost_of(flows)) for flows, setting in zip(tables, settings, strict=True)
    ]
    notes += _cautions(model, *tables) + interval_notes(model)

    union = _Union(
        base.periods, *(getattr(base, f"{end}s").union(getattr(tables[1], f"{end}s")) for end in ENDS)
    )
    keys, cells = _aligned(union, tables)
    pair_flows = [
        np.where(cell >= 0, flow.ravel()[cell], 0) for flow, cell in zip(predicted, cells, strict=True)
    ]
    change, drawn = pair_flows[1] - pair_flows[0], []
    band = np.array(interval(change, np.zeros(0), level))
    if model.replicates is not None:
        drawn = [outcomes(model, each, model.replicates) for each in sides]
        if not (good := drawn[0].balanced & drawn[1].balanced).all():
            notes.append(
                f"{np.sum(~good)} replicates could not meet the totals, and the intervals leave them out."
            )
        replicates, drawn = jax.tree.map(lambda each: each[good], (model.replicates, drawn))
        start = 0
        for block in (
            pair_changes(model, replicates, settings, [each.effects for each in drawn], cells)
            if good.any()
            else ()
        ):
            rows = slice(start, start := start + block.shape[1])
            band[:, rows] = interval(change[rows], block, level)
    pairs = labelled(union, *np.unravel_index(keys, union.shape), **_columns(pair_flows, band))

    def table(estimates: list[np.ndarray], samples: list[np.ndarray]) -> dict[str, np.ndarray]:
        spread = samples[1] - samples[0] if samples else np.zeros(0)
        return _columns(estimates, interval(estimates[1] - estimates[0], spread, level))

    by_end = []
    for end in ENDS:
        estimates = [
            union.zone_values(f, end, by_zone(f, end, p)[None])[0]
            for f, p in zip(tables, predicted, strict=True)
        ]
        samples = [
            union.zone_values(f, end, getattr(each, end)) for f, each in zip(tables, drawn, strict=False)
        ]
        period, zone = np.divmod(np.arange(len(estimates[0])), len(getattr(union, f"{end}s")))
        other = ENDS[end == "origin"]
        at = {end: zone, other: np.zeros_like(zone)}
        by_end.append(labelled(union, period, **at, **table(estimates, samples)).drop(columns=other))
    point = [outcomes(model, each, as_replicate(model.weights)).measures[0] for each in sides]
    overall = pd.DataFrame({"measure": MEASURES} | table(point, [each.measures for each in drawn]))
    return Scenario(pairs, by_end[0], by_end[1], overall, list(dict.fromkeys(notes)), level, *tables)
