"""The three methods, each from random starts to the best weights of every replicate."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from nsim_jax.core.product_units import initial_weights
from nsim_jax.models.paper.hybrid import Guarded, Scoring
from nsim_jax.models.paper.objective import Exact, Interpolated, Table
from nsim_jax.models.paper.searches import Alopex, Gradient
from nsim_jax.run.driver import Limits, Members, Search, Status, Track, run_search, step_key
from nsim_jax.run.options import RunOptions

GRADIENT_DRAWS = 5
HYBRID_STARTS, HYBRID_ALOPEX_STEPS, HYBRID_PATIENCE = 2, 400, 15
_MARKS = np.array([0, *sorted([2**power for power in range(13)] + [3 * 2**power for power in range(12)])])
"""The blocks after which the best weights are recorded, for learning curves."""
_PAIR_STEPS_PER_CALL = 20_000_000


class Found(NamedTuple):
    weights: np.ndarray
    status: np.ndarray
    steps: np.ndarray
    best_step: np.ndarray
    marks: np.ndarray
    history: np.ndarray


@partial(jax.jit, static_argnums=3)
def _starts(seed: Array, replicates: Array, draw: Array, hidden: int) -> Array:
    return jax.lax.map(lambda replicate: initial_weights(step_key(seed, replicate, -draw), hidden), replicates)


def _found(track: Track, stage: Search) -> Found:
    parts = (
        track.best.weights,
        track.status,
        track.steps,
        track.best.step,
        _MARKS * stage.block,
        track.history,
    )
    return Found(*map(np.asarray, parts))


@dataclass(frozen=True)
class Task:
    """All that the methods need. It searches on the interpolated model where `table` has a basis."""

    table: Table
    members: Members
    hidden: int
    seed: int
    patience: int
    max_steps: int
    batch_size: int
    label: str | None
    run: RunOptions
    redraw: bool = True

    def starts(self, draw: int = 0) -> np.ndarray:
        return np.array(_starts(np.uint32(self.seed), self.members.replicate, np.int32(draw), self.hidden))

    def search(self, stage: Search, weights: np.ndarray, objective: Any = None) -> Track:
        steps_per_call = _PAIR_STEPS_PER_CALL // self.table.flow.size * stage.block // Alopex.block + 1
        limits = Limits(np.uint32(self.seed), self.patience, self.max_steps, _MARKS * stage.block, steps_per_call)
        objective = objective or (Exact if self.table.basis is None else Interpolated)
        how: dict[str, Any] = {"batch_size": self.batch_size, "label": self.label, "run": self.run}
        return run_search(stage, objective, self.table, self.members, weights, limits, **how)


def alopex(task: Task) -> Found:
    return _found(task.search(Alopex(), task.starts()), Alopex())


def gradient(task: Task) -> Found:
    """Descent soon meets a pole of the model and is flung off, about one time in eight to infinity."""
    stage, weights = Gradient(), task.starts()
    trial = replace(
        task, patience=stage.block, max_steps=stage.block, label=None, run=replace(task.run, checkpoint=None)
    )
    blown = np.arange(len(weights))
    for draw in range(1, GRADIENT_DRAWS if task.redraw else 1):
        # In batches of one, the starts that held can be left out without compiling for a new shape.
        tried = blown if task.batch_size == 1 else np.arange(len(weights))
        ended = replace(trial, members=_rows(task.members, tried)).search(stage, weights[tried])
        blown = tried[ended.status == Status.DIVERGED]
        if not len(blown):
            break
        weights[blown] = task.starts(draw)[blown]
    return _found(task.search(stage, weights), stage)


def hybrid(task: Task) -> Found:
    """From each start, a short Alopex search and then Fisher scoring. The lower training loss wins."""
    count, starts = len(np.asarray(task.members.replicate)), min(HYBRID_STARTS, task.max_steps)
    budget = task.max_steps // starts
    wander = min(HYBRID_ALOPEX_STEPS, budget)
    both = replace(task, members=_rows(task.members, np.tile(np.arange(count), starts)))
    weights = np.concatenate([task.starts(draw) for draw in range(starts)])
    first = replace(both, patience=wander, max_steps=wander, label=None).search(Alopex(), weights)
    finish = replace(both, patience=min(HYBRID_PATIENCE, task.patience), max_steps=budget - wander)
    second = finish.search(Scoring(), np.asarray(first.best.weights), Guarded)

    depth = np.nan_to_num(second.state.loss, nan=np.inf).reshape(starts, count)
    winner = depth.argmin(0) * count + np.arange(count)
    early, late = _found(_rows(first, winner), Alopex()), _found(_rows(second, winner), Scoring())
    before = early.marks < wander
    # Steps are counted as if the starts took turns.
    steps = np.asarray(first.steps + second.steps).reshape(starts, count).sum(0)
    best_step = np.where(late.best_step > 0, wander + late.best_step, early.best_step)
    return late._replace(
        steps=steps,
        best_step=np.minimum(starts * best_step, steps),
        marks=starts * np.concatenate([early.marks[before], wander + late.marks]),
        history=np.concatenate([early.history[:, before], late.history], 1),
    )


def _rows(tree: Any, rows: np.ndarray) -> Any:
    return jax.tree.map(lambda leaf: leaf[rows], tree)


BY_NAME = {"gradient": gradient, "alopex": alopex, "hybrid": hybrid}
