"""Many candidate scenarios at once, ranked."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array

from nsim_jax.api.changed import Reading, open_zones, read_changed, zone_notes
from nsim_jax.api.intervals import interval, interval_notes
from nsim_jax.api.predictor import Predictor
from nsim_jax.api.summary import Result, Summary, number
from nsim_jax.core.arrays import xp
from nsim_jax.core.attraction import Attraction
from nsim_jax.core.effects import Side
from nsim_jax.core.layout import carry
from nsim_jax.data.flows import positions
from nsim_jax.errors import NsimError, check_choice, counted, first_few
from nsim_jax.memory import memory_at_hand, require_memory
from nsim_jax.models.allocation import Pairs, allocate, effort, log_flows, pairs_of, predicted_flows
from nsim_jax.models.changes import MEASURES, Table, as_replicate, summarise
from nsim_jax.models.model import Model, Weights
from nsim_jax.models.profile import cost_of
from nsim_jax.run.programs import run_each, run_once

RANKED_BY = (*MEASURES, "opened_inflow")
_SHOWN = 20


def _estimate_and_replicates(model: Model) -> list[Weights]:
    return [as_replicate(model.weights), *filter(None, [model.replicates])]


def _measure(shared: tuple[Attraction, Weights], member: tuple[Table, Array]) -> Array:
    (attraction, weights), (table, opened) = shared, member

    def measure(each: Weights) -> Array:
        outcome = summarise((attraction, table), each)
        values = xp.append(outcome.measures, (outcome.destination * opened).sum())
        return xp.where(outcome.balanced, values, xp.nan)

    return xp.map(measure, weights)


def _measure_all(model: Model, members: list[tuple[Table, np.ndarray]]) -> np.ndarray:
    """`(members, 1 + replicates, measures)`. Tables of one shape are stacked and vmapped."""
    alike: dict[tuple, list[int]] = {}
    for k, member in enumerate(members):
        alike.setdefault(tuple(map(np.shape, jax.tree.leaves(member))), []).append(k)
    results: dict[int, np.ndarray] = {}
    for group in alike.values():
        stack = jax.tree.map(lambda *leaves: np.stack(leaves), *(members[k] for k in group))
        cells = stack[0].setting.pairs.open[0].size
        parts = [
            run_each(_measure, (model.attraction, each), stack, cells=effort(each, cells), repeats=len(each.attraction))
            for each in _estimate_and_replicates(model)
        ]
        results |= dict(zip(group, np.concatenate(parts, 1), strict=True))
    return np.array([results[k] for k in range(len(members))])


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Result):
    ranking: pd.DataFrame
    """Best first: scenario, then `_change`, `_low` and `_high` for each of `RANKED_BY`."""
    by: str
    notes: list[str]
    level: float

    def summary(self) -> Summary:
        first, measure = self.ranking.iloc[0], self.by.replace("_", " ")
        finding = f"{first.scenario} ranks first: it changes the {measure} by {number(first[f'{self.by}_change'])}."
        table = self.ranking[["scenario", *(f"{self.by}_{part}" for part in ("change", "low", "high"))]]
        tables = {f"Ranking, with {self.level:.0%} intervals": table.head(_SHOWN)}
        return Summary(counted(len(self.ranking), "scenario"), finding, tables, tuple(self.notes))


def rank_scenarios(
    predictor: Predictor,
    base_data: Any,
    changed: Mapping[str, Any],
    level: float,
    reading: Reading,
    by: str,
) -> Ranking:
    check_choice("by", by, RANKED_BY)
    if not isinstance(changed, Mapping) or not changed:
        raise NsimError('Give the scenarios by name: {"bridge": table, "tunnel": other_table}.')
    model, base = predictor.model, predictor.read(base_data, reading.base)
    notes = [*base.notes, *interval_notes(model)]
    setting, _, totals = predictor.baseline(base, notes)
    served = open_zones(model, base, setting, "destination")

    def member(name: str) -> tuple[Table, np.ndarray]:
        flows, found = read_changed(predictor, base, changed[name], reading.changed), list[str]()
        after = predictor.changed(flows, totals, found)
        notes.extend(f"{name}: {note}" for note in found + zone_notes(model, base, setting, flows, after))
        table = Table.of(flows, after, cost_of(flows))
        return table, np.tile(positions(served, flows.destinations) < 0, len(flows.periods))

    before = _measure_all(model, [(Table.of(base, setting, cost_of(base)), np.zeros(totals.destination.size, bool))])
    # Only as many tables are read at a time as fit in a share of the memory.
    at_once, names, parts = max(1, memory_at_hand() // (600 * base.possible.size)), iter(changed), []
    while chunk := list(islice(names, at_once)):
        parts.append(_measure_all(model, [member(name) for name in chunk]))
    change = np.concatenate(parts) - before
    for name in np.array(list(changed), object)[np.isnan(change[:, 0, 0])]:
        flows = read_changed(predictor, base, changed[name], reading.changed)
        try:
            predicted_flows(model, flows, predictor.changed(flows, totals, []))
        except NsimError as error:
            raise NsimError(f"Scenario {name}: {error}") from error

    replicates = change[:, 1:].swapaxes(0, 1)
    low, high = interval(change[:, 0], replicates[np.isfinite(replicates).all((1, 2))], level)
    columns: dict[str, Any] = {"scenario": list(changed)}
    for k, name in enumerate(RANKED_BY):
        columns |= {f"{name}_change": change[:, 0, k], f"{name}_low": low[:, k], f"{name}_high": high[:, k]}
    ranking = pd.DataFrame(columns).sort_values(
        f"{by}_change", ascending=by == "mean_cost", ignore_index=True, kind="stable"
    )
    return Ranking(ranking, by, notes, level)


@dataclass(frozen=True, eq=False, repr=False)
class Sites(Result):
    ranking: pd.DataFrame
    """site, inflow, inflow_low, inflow_high, and the share of replicates in which the site is `best`."""
    taken: pd.DataFrame
    """The flow that each site (rows, in rank order) takes from each existing destination (columns)."""
    notes: list[str]
    level: float

    @property
    def table(self) -> pd.DataFrame:
        """The ranking, with a column `from CODE` for each existing destination."""
        return pd.concat([self.ranking, self.taken.add_prefix("from ").reset_index(drop=True)], axis=1)

    def summary(self) -> Summary:
        first = self.ranking.iloc[0]
        loser = self.taken.iloc[0].idxmax()
        finding = f"Site {first.site} draws most ({number(first.inflow)}), above all from destination {loser}."
        return Summary(
            counted(len(self.ranking), "candidate site"),
            finding,
            {f"Ranking, with {self.level:.0%} intervals": self.ranking.head(_SHOWN)},
            tuple(self.notes),
        )


def _open_sites(shared: tuple[Attraction, Table, Pairs, Array, Side], weights: Weights) -> tuple[Array, Array]:
    """The base's flows, and the share of each origin's total that each site takes if it alone opens."""
    attraction, base, pairs, origin, _ = shared
    predicted, (effect,), _ = allocate(attraction, weights, base.setting)
    (total,) = base.setting.totals
    log_odds = log_flows(attraction, weights, pairs) + (effect - xp.log(total))[origin]
    return predicted, xp.where(total[origin] > 0, 1 / (1 + xp.exp(-log_odds)), 0)


def _inflow(shared: tuple[Attraction, Table, Pairs, Array, Side], weights: Weights) -> Array:
    _, base, _, origin, sites = shared
    return sites.sum(_open_sites(shared, weights)[1] * base.setting.totals[0][origin])


def _taken(shared: tuple[Attraction, Table, Pairs, Array, Side], weights: Weights) -> Array:
    """With an origin's total held, a new destination takes the same share from each of its others."""
    (_, base, _, origin, sites), (predicted, share) = shared, _open_sites(shared, weights)
    origins, destinations = base.groups
    place, shape = sites.index * origins.prior.size + origin, (sites.prior.size, origins.prior.size)
    shares = xp.segment_sum(share.ravel(), place.ravel(), shape[0] * shape[1]).reshape(shape)
    return carry(predicted, shares, origins.index, destinations.index, destinations.prior.size)


def rank_sites(predictor: Predictor, base_data: Any, candidates: Any, level: float, reading: Reading) -> Sites:
    model = predictor.model
    if model.constraint != "origin" or model.kind == "radiation":
        raise NsimError(
            "Ranking sites needs an origin-constrained model other than radiation. With this one, give a table for "
            "each scenario."
        )
    base = predictor.read(base_data, reading.base)
    sites = predictor.after(base).read(candidates, reading.changed)
    if len(base.periods) + len(sites.periods) > 2:
        raise NsimError("Sites are ranked within one period. Give tables of a single period.")
    if len(existing := sites.destinations.intersection(base.destinations)):
        raise NsimError(
            f"{sites.source}: {first_few(existing)} are destinations of the base already. Give candidates new codes."
        )
    at = positions(base.origins, sites.origins)
    if (at < 0).any():
        raise NsimError(f"{sites.source} has origins that the base lacks: {first_few(sites.origins[at < 0])}.")
    spread_over = len(base.origins) + len(base.destinations) if len(base.shape) == 3 else base.possible.size
    require_memory(24 * len(sites.destinations) * spread_over, f"Ranking {sites.source}", "Rank fewer sites at a time.")
    notes = [*base.notes, *(f"For the candidates: {note}" for note in sites.notes if note not in base.notes)]
    notes += interval_notes(model)
    pairs = pairs_of(model, sites)
    table = Table.of(base, predictor.baseline(base, notes)[0], np.zeros(()))
    notes += predictor.unfamiliar(sites, pairs.open)
    ends = Side(sites.destination, np.zeros(len(sites.destinations)))
    shared, cells = (model.attraction, table, pairs, at[sites.origin], ends), base.possible.size + sites.possible.size
    inflow, *rest = (
        run_each(_inflow, shared, each, cells=effort(each, cells)) for each in _estimate_and_replicates(model)
    )
    taken = run_once(_taken, shared, model.weights, cells=effort(model.weights, cells))
    drawn = rest[0] if rest else inflow[:0]
    low, high = interval(inflow[0], drawn, level)
    best = np.bincount(drawn.argmax(1), minlength=len(low)) / (len(drawn) or np.nan)
    ranking = pd.DataFrame(
        {
            "site": sites.destinations,
            "inflow": inflow[0],
            "inflow_low": low,
            "inflow_high": high,
            "best": best,
        }
    )
    ranking = ranking.sort_values("inflow", ascending=False, ignore_index=True, kind="stable")
    losses = pd.DataFrame(taken, sites.destinations.rename("site"), base.destinations.rename("destination"))
    return Sites(ranking, losses.loc[ranking["site"]], notes, level)
