"""Gradient descent on the whole training sample."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import optax
from jaxtyping import Array, ArrayLike

Rule = Callable[[ArrayLike], optax.GradientTransformation]
"""From a learning rate to an optax transformation, as `optax.sgd` and `optax.adam` are."""


class State(NamedTuple):
    weights: Array
    gradient: Array
    optimizer: optax.OptState


def init(weights: Array, loss: Callable[[Array], Array], rule: Rule = optax.sgd) -> State:
    return State(weights, jax.grad(loss)(weights), rule(1.0).init(weights))


def step(
    key: Array | None,
    state: State,
    loss: Callable[[Array], Array],
    step_size: ArrayLike,
    rule: Rule = optax.sgd,
) -> State:
    """One move down the gradient; `step_size` is the paper's eta. The key is unused."""
    updates, optimizer = rule(step_size).update(state.gradient, state.optimizer, state.weights)
    weights = optax.apply_updates(state.weights, updates)
    return State(weights, jax.grad(loss)(weights), optimizer)
