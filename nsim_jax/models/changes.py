"""The difference between two tables' flows in every replicate, without holding the pairs once for each."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from nsim_jax.core.arrays import Leaf, ratio, xp
from nsim_jax.core.attraction import Attraction
from nsim_jax.core.effects import PerSide, Side
from nsim_jax.data.flows import ENDS, Flows
from nsim_jax.memory import memory_at_hand
from nsim_jax.models.allocation import MARGIN_TOLERANCE, Setting, allocate, effort, flows_at, log_flows
from nsim_jax.models.cells import constraint_side, take
from nsim_jax.models.model import Model, Weights
from nsim_jax.run.programs import run_each

MEASURES = ("accessibility", "mean_cost", "flow")


class Outcome(NamedTuple):
    """What is kept of one replicate's flows on one table."""

    effects: PerSide
    origin: Leaf
    destination: Leaf
    measures: Leaf
    """In the order of `MEASURES`."""
    balanced: Array


class Table(NamedTuple):
    setting: Setting
    groups: tuple[Side, ...]
    cost: Leaf

    @classmethod
    def of(cls, flows: Flows, setting: Setting, cost: np.ndarray) -> "Table":
        return cls(setting, tuple(constraint_side(flows, end) for end in ENDS), cost)


def summarise(shared: tuple[Attraction, Table], weights: Weights) -> Outcome:
    attraction, table = shared
    predicted, effects, errors = allocate(attraction, weights, table.setting)
    sent, received = (side.sum(predicted) for side in table.groups)
    met = xp.array([(abs(error) <= MARGIN_TOLERANCE).all() for error in errors], bool).all()
    flow = sent.sum()
    # A factor is a total over summed attractions, so this is the trips' mean log-sum.
    log_sums = [
        xp.where(t > 0, t * (xp.log(t) - e), 0).sum() for t, e in zip(table.setting.totals, effects, strict=True)
    ]
    accessibility = ratio(xp.array(log_sums).sum(), flow) if log_sums else xp.log(flow)
    measures = xp.array([accessibility, ratio((predicted * table.cost).sum(), flow), flow])
    return Outcome(effects, sent, received, measures, met & xp.isfinite(flow))


def as_replicate(weights: Weights) -> Weights:
    return jax.tree.map(lambda each: each[None], weights)


def outcomes(model: Model, table: Table, replicates: Weights) -> Outcome:
    cells = effort(replicates, table.setting.pairs.open.size)
    return run_each(summarise, (model.attraction, table), replicates, cells=cells)


def _difference(shared: tuple[Attraction, tuple[Setting, ...]], member: tuple[Weights, PerSide, PerSide]) -> Array:
    attraction, settings = shared
    base, changed = (
        flows_at(log_flows(attraction, member[0], setting.pairs), effects, setting.sides, setting.totals)
        for setting, effects in zip(settings, member[1:], strict=True)
    )
    return changed - base


def _block(setting: Setting, cells: np.ndarray) -> Setting:
    """The setting on a list of cells, where -1 is a pair that the table lacks."""
    pairs, indices = take(
        (setting.pairs, [side.index for side in setting.sides]),
        setting.pairs.open.shape,
        np.maximum(cells, 0),
    )
    sides = tuple(side._replace(index=index) for side, index in zip(setting.sides, indices, strict=True))
    return Setting(pairs._replace(open=pairs.open & (cells >= 0)), np.True_, sides, setting.totals)


def pair_changes(
    model: Model,
    replicates: Weights,
    settings: list[Setting],
    effects: list[PerSide],
    cells: list[np.ndarray],
) -> Iterator[np.ndarray]:
    """`(replicates, pairs)` in blocks of pairs. Each list has an entry for the base and one for the change."""
    count = len(replicates.attraction)
    size = int(np.clip(memory_at_hand() // (200 * count), 1024, 2**17))
    size = min(size, len(cells[0]))
    for start in range(0, len(cells[0]), size):
        taken = [each[start : start + size] for each in cells]
        blocks = tuple(_block(setting, np.resize(each, size)) for setting, each in zip(settings, taken, strict=True))
        members = (replicates, *effects)
        changes = run_each(_difference, (model.attraction, blocks), members, cells=effort(replicates, size))
        yield changes[:, : len(taken[0])]
