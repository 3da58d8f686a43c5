"""The one driver of stepwise searches. It owns early stopping, the best weights and each search's status."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from nsim_jax.core.arrays import choose
from nsim_jax.run.batches import DEFAULT_RUN, Tree, advance_members, map_members
from nsim_jax.run.options import RunOptions


class Status(IntEnum):
    RUNNING = 0
    EARLY_STOP = 1
    """The validation loss did not improve for `patience` steps."""
    STEP_LIMIT = 2
    """It was still improving at `max_steps`; raise that to go on."""
    DIVERGED = 3
    """The weights or the loss stopped being finite; the best weights before that are kept."""


class Objective(Protocol):
    """One member's losses, as functions of the weights."""

    def train(self, weights: Array) -> Array: ...

    def validation(self, weights: Array) -> Array:
        """Infinite for weights that must never count as best. It may be an approximation."""

    def exact_validation(self, weights: Array) -> Array:
        """Has the last word on the best weights of each block."""


class Search(Protocol):
    """A hashable adapter for a module of `nsim_jax.search`. Its states have a field `weights`."""

    @property
    def block(self) -> int:
        """The steps between two checks."""

    @property
    def unroll(self) -> int: ...

    def init(self, weights: Array, objective: Any) -> Any: ...

    def draw(self, key: Array, state: Any) -> Array | None: ...

    def move(self, drawn: Any, state: Any, objective: Any, step_size: Array) -> Any: ...


class Members(NamedTuple):
    """What differs between searches, each along a leading axis."""

    sample: Tree
    """Goes to the objective."""
    replicate: ArrayLike
    """With the seed and the step's number, this alone decides the random draws."""
    step_size: ArrayLike


class Limits(NamedTuple):
    seed: ArrayLike
    patience: ArrayLike
    max_steps: ArrayLike
    marks: ArrayLike
    """Step numbers at which to record the best weights. They are rounded down to whole blocks."""
    steps_per_call: ArrayLike
    """How often the host hears from a search, for progress, Ctrl-C and checkpoints. It changes no result."""


class Best(NamedTuple):
    weights: Array
    validation: Array
    step: Array


class Track(NamedTuple):
    state: Any
    best: Best
    steps: Array
    status: Array
    history: Array
    """The best weights at each mark."""


def step_key(seed: ArrayLike, replicate: ArrayLike, step: ArrayLike) -> Array:
    """The key of one step of one replicate. Steps count from 1, which leaves 0 and below for the starts."""
    return jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), replicate), step)


def run_search(
    search: Search,
    make_objective: Callable[[Tree, Tree], Objective],
    data: Tree,
    members: Members,
    weights: np.ndarray,
    limits: Limits,
    *,
    batch_size: int,
    label: str | None = None,
    run: RunOptions = DEFAULT_RUN,
) -> Track:
    """Search from each member's `weights`, on `make_objective(data, sample)`. Returns stacked NumPy."""
    shared = (data, limits)
    start, advance = _Start(search, make_objective), _Advance(search, make_objective)
    tracks = map_members(start, shared, (members, weights), batch_size=batch_size, run=run)
    return advance_members(advance, shared, members, tracks, _ended, batch_size=batch_size, label=label, run=run)


def _ended(tracks: Track) -> np.ndarray:
    return np.asarray(tracks.status) != Status.RUNNING


@dataclass(frozen=True)
class _Start:
    search: Search
    make_objective: Callable[[Tree, Tree], Objective]

    def __call__(self, shared: tuple[Tree, Limits], member: tuple[Members, Array]) -> Track:
        (data, limits), (own, weights) = shared, member
        objective, zero = self.make_objective(data, own.sample), jnp.int32(0)
        best = Best(weights, objective.validation(weights), zero)
        history = jnp.broadcast_to(weights, (jnp.size(limits.marks), *weights.shape))
        return Track(self.search.init(weights, objective), best, zero, zero, history)


@dataclass(frozen=True)
class _Advance:
    search: Search
    make_objective: Callable[[Tree, Tree], Objective]

    def __call__(self, shared: tuple[Tree, Limits], member: Members, track: Track) -> Track:
        data, limits = shared
        objective, pause = self.make_objective(data, member.sample), track.steps + limits.steps_per_call
        return jax.lax.while_loop(
            lambda track: (track.status == Status.RUNNING) & (track.steps < pause),
            lambda track: self._block(objective, member, limits, track),
            track,
        )

    def _block(self, objective: Objective, member: Members, limits: Limits, track: Track) -> Track:
        search = self.search

        def last_step(best: Best) -> Array:
            return best.step + jnp.minimum(limits.patience, limits.max_steps - best.step)

        def step(carry: tuple[Any, Best], item: tuple[Array, Any]) -> tuple[tuple[Any, Best], None]:
            (state, best), (number, drawn) = carry, item
            state = search.move(drawn, state, objective, jnp.asarray(member.step_size))
            here = Best(state.weights, objective.validation(state.weights), number)
            improved = (here.validation < best.validation) & (number <= last_step(best))
            return (state, choose(improved, here, best)), None

        def confirm(found: Best) -> Best:
            found = found._replace(validation=objective.exact_validation(found.weights))
            return choose(found.validation < track.best.validation, found, track.best)

        numbers = track.steps + jnp.arange(1, search.block + 1, dtype=jnp.int32)
        keys = jax.vmap(step_key, (None, None, 0))(limits.seed, member.replicate, numbers)
        drawn = jax.vmap(search.draw, (0, None))(keys, track.state)
        (state, found), _ = jax.lax.scan(step, (track.state, track.best), (numbers, drawn), unroll=search.unroll)
        best = jax.lax.cond(found.step > track.best.step, confirm, lambda _: track.best, found)

        steps = jnp.minimum(numbers[-1], last_step(best))
        finite = jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()
        status = jnp.select(
            [~finite, steps - best.step >= limits.patience, steps >= limits.max_steps],
            [Status.DIVERGED, Status.EARLY_STOP, Status.STEP_LIMIT],
            Status.RUNNING,
        )
        ahead = jnp.expand_dims(limits.marks >= steps, range(1, track.history.ndim))
        history = jnp.where(ahead, best.weights, track.history)
        return Track(state, best, steps, status.astype(jnp.int32), history)
