"""Alopex: every weight moves by a fixed amount, in a random direction that leans away from a rising loss."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

FIRST_TEMPERATURE = 1000.0
ANNEALING_STEPS = 10


class State(NamedTuple):
    weights: Array
    loss: Array
    correlation: Array
    """Each weight's last change times the last change of the loss (equation 19)."""
    temperature: Array
    correlation_sum: Array
    """The mean size of the correlations, summed over the steps since the temperature was set."""
    steps: Array


def init(weights: Array, loss: Callable[[Array], Array]) -> State:
    value = loss(weights)
    zero = jnp.zeros_like(value)
    return State(weights, value, jnp.zeros_like(weights), zero + FIRST_TEMPERATURE, zero, jnp.int32(0))


def step(key: Array, state: State, loss: Callable[[Array], Array], step_size: Array | float) -> State:
    """One move of all weights by `step_size`, the paper's delta. Scan it over keys."""
    return move(draw(key, state), state, loss, step_size)


def draw(key: Array, state: State) -> Array:
    """A uniform number for each weight: the random half of `step`, to take for many keys at once."""
    # Random bits are a fifth of a step's cost, and 16 of them are plenty to compare with a probability.
    count = state.weights.size
    words = jax.random.bits(key, (-(-count // 2),), jnp.uint32)
    halves = jnp.concatenate([words >> 16, words & 0xFFFF])[:count].reshape(state.weights.shape)
    return (halves.astype(jnp.float32) + 0.5) / 2**16


def move(uniform: Array, state: State, loss: Callable[[Array], Array], step_size: Array | float) -> State:
    """Equations 17 to 20, with the sign in 18 and the scale in 20 as the paper's prose has them."""
    chance_down = jax.nn.sigmoid(state.correlation / state.temperature)
    change = jnp.where(uniform < chance_down, -step_size, step_size)
    weights = state.weights + change
    value = loss(weights)
    correlation = change * (value - state.loss)

    steps = state.steps + 1
    # Every weight moved by the same amount, so this is the mean of |correlation|.
    correlation_sum = state.correlation_sum + step_size * jnp.abs(value - state.loss)
    anneal = steps % ANNEALING_STEPS == 0
    cooled = jnp.maximum(correlation_sum / ANNEALING_STEPS, jnp.finfo(value.dtype).tiny)
    temperature = jnp.where(anneal, cooled, state.temperature)
    return State(weights, value, correlation, temperature, jnp.where(anneal, 0, correlation_sum), steps)
