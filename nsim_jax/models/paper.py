"""Fischer's model, fitted to many bootstrap replicates by one of his searches."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import ArrayLike

from nsim_jax.core.interpolation import distance_basis
from nsim_jax.core.product_units import INPUT_RANGE, initial_weights, product_units, scale_input
from nsim_jax.data.flows import Flows
from nsim_jax.memory import require_memory
from nsim_jax.models.paper_objective import Exact, Interpolated, Sample, Table, least_attraction
from nsim_jax.models.paper_searches import Alopex, Gradient
from nsim_jax.models.paper_settings import MAX_STEPS, PATIENCE, check_settings, default_step
from nsim_jax.models.paper_table import Layout, lay_out, raw_inputs
from nsim_jax.run.batches import DEFAULT_RUN
from nsim_jax.run.driver import Limits, Members, Search, Status, Track, run_search, step_key
from nsim_jax.run.options import RunOptions
from nsim_jax.run.workers import batch_size_for, on_cpu

_MARKS = np.array([0, *sorted([2**power for power in range(13)] + [3 * 2**power for power in range(12)])])
"""The blocks after which the best weights are recorded, for learning curves."""
_DRAWS = 5
_PAIR_STEPS_PER_CALL = 20_000_000
_STATUS_NAMES = np.array([status.name.lower() for status in Status])


@dataclass(frozen=True, eq=False)
class PaperFit:
    """Every array but `scaling` and `marks` has a row for each replicate."""

    weights: np.ndarray
    """`(replicates, 3, hidden)`: those with the best validation loss. See `core.product_units.Weights`."""
    scaling: np.ndarray
    """`[[least size, greatest size], [least cost, greatest cost]]`."""
    status: np.ndarray
    """`early_stop`, `step_limit` or `diverged`."""
    steps: np.ndarray
    best_step: np.ndarray
    marks: np.ndarray
    history: np.ndarray
    """`(replicates, marks, 3, hidden)`: the best weights after as many steps as each mark says."""


def fit_paper(
    flows: Flows | Layout,
    train: np.ndarray,
    validation: np.ndarray,
    *,
    method: str = "alopex",
    hidden: int = 4,
    step: ArrayLike | None = None,
    seed: int = 0,
    patience: int = PATIENCE,
    max_steps: int = MAX_STEPS,
    replicates: ArrayLike | None = None,
    exact: bool = False,
    batch_size: int | None = None,
    label: str | None = None,
    run: RunOptions = DEFAULT_RUN,
) -> PaperFit:
    """Search once for each row of `train` and `validation`.

    Both are counts over the possible pairs with a known flow, in the flat order of `flows.shape`. `replicates`
    numbers the rows (0, 1, .. by default), which decides their starts and random draws. `step` is one size or
    one for each row; by default, Table 1's for the nearest `hidden`. `exact` turns interpolation off.
    """
    check_settings(method, hidden, step, seed, patience, max_steps)
    count = len(train)
    layout = flows if isinstance(flows, Layout) else lay_out(flows)
    table, cells = layout.table, layout.table.flow.size
    require_memory(count * (4 * cells + 1000 * hidden), f"Searching {count:,} times", "Use fewer replicates.")
    # Interpolation saves arithmetic, which is what limits a CPU. An accelerator is limited by kernel launches.
    interpolate = not exact and on_cpu() and len(table.size) == 1
    if interpolate:
        table = table._replace(basis=distance_basis(table.distance) * table.possible.T[:, None])
    members = Members(
        Sample(layout.place(train), layout.place(validation)),
        np.arange(count) if replicates is None else np.asarray(replicates),
        np.broadcast_to(np.asarray(default_step(method, hidden) if step is None else step, float), count),
    )

    objective = Interpolated if interpolate else Exact
    size = batch_size or batch_size_for(count, member_bytes=cells * (100 + 30 * hidden))

    def search(stage: Search, weights: np.ndarray, patience: int, max_steps: int, **how: Any) -> Track:
        marks, steps_per_call = _MARKS * stage.block, _PAIR_STEPS_PER_CALL // cells + 1
        limits = Limits(np.uint32(seed), int(patience), int(max_steps), marks, steps_per_call)
        return run_search(stage, objective, table, members, weights, limits, batch_size=size, **how)

    def starts(draw: int) -> np.ndarray:
        return np.array(_starts(np.uint32(seed), members.replicate, np.int32(draw), int(hidden)))

    weights = starts(0)
    stage: Search = Gradient() if method == "gradient" else Alopex()
    if method == "gradient":
        # Descent soon runs into a pole of the model and is flung off it, about one time in eight to infinity.
        for draw in range(1, _DRAWS):
            trial = search(stage, weights, stage.block, stage.block, run=replace(run, checkpoint=None))
            if not (blown := trial.status == Status.DIVERGED).any():
                break
            weights[blown] = starts(draw)[blown]
    track = search(stage, weights, patience, max_steps, label=label, run=run)
    return PaperFit(
        weights=_facing_up(np.array(track.best.weights, float), table),
        scaling=layout.scaling,
        status=_STATUS_NAMES[track.status],
        steps=np.asarray(track.steps),
        best_step=np.asarray(track.best.step),
        marks=_MARKS * stage.block,
        history=np.asarray(track.history, float),
    )


@partial(jax.jit, static_argnums=3)
def _starts(seed: Array, replicates: Array, draw: Array, hidden: int) -> Array:
    return jax.lax.map(
        lambda replicate: initial_weights(step_key(seed, replicate, -draw), hidden), replicates
    )


def _facing_up(weights: np.ndarray, table: Table) -> np.ndarray:
    """Changing the sign of every gamma changes no flow. Choose the sign that makes attractions positive."""
    column = int(np.argmax(table.possible[0]))
    inputs = np.array([table.size[0, column], table.distance[0, column]])
    attraction = (weights[:, 2] * (inputs[:, None] ** weights[:, :2]).prod(1)).sum(1)
    weights[attraction < 0, 2] *= -1
    return weights


def paper_attraction(weights: ArrayLike, scaling: ArrayLike, flows: Flows) -> np.ndarray:
    """The attraction of each cell of `flows`, zero where not possible. Leading axes of `weights` are kept.

    A product unit means nothing outside the inputs it was scaled to, so sizes and costs past those count as the
    nearest inside. Between the fitted pairs the units may cancel; the attraction then stays just above zero.
    """
    weights = np.asarray(weights, float)
    size, distance = (
        np.clip(scale_input(values, *span), *INPUT_RANGE)
        for values, span in zip(raw_inputs(flows), np.asarray(scaling), strict=True)
    )
    with jax.enable_x64(True):
        attraction = _positive_attractions(
            weights.reshape(-1, *weights.shape[-2:]), size, distance, flows.possible
        )
        return np.asarray(attraction).reshape(*weights.shape[:-2], *flows.shape)


@jax.jit
def _positive_attractions(weights: Array, size: Array, distance: Array, possible: Array) -> Array:
    def one(own: Array) -> Array:
        floor = least_attraction(own, size, distance)
        return jnp.where(possible, jnp.maximum(product_units(own, size, distance), floor), 0)

    return jax.lax.map(one, weights)
