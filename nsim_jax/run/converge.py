"""Newton's few steps, taken inside one compiled program."""

import math

from jaxtyping import Array

from nsim_jax.core.arrays import xp
from nsim_jax.search.newton import Newton, Problem, State


def converge(
    newton: Newton, problem: Problem, state: State, limit: int | Array, change: float, gain: float = -math.inf
) -> tuple[State, Array]:
    """Step until no weight moves by `change`, or the loss falls by under `gain` for each unit of flow.

    Returns the state and whether that happened within `limit` steps.
    """
    least_gain = gain * problem.total

    def done(state: State) -> Array:
        return (state.change < change) | (state.gain < least_gain)

    unknown = xp.full_like(state.change, xp.inf)
    _, state = xp.while_loop(
        lambda loop: (loop[0] < limit) & ~done(loop[1]),
        lambda loop: (loop[0] + 1, newton.step(problem, loop[1])),
        (0, state._replace(change=unknown, gain=unknown)),
    )
    return state, done(state)
