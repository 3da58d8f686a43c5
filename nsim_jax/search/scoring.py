"""Fisher scoring with Levenberg's damping: Newton-like steps that need first derivatives only."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax.scipy.linalg import cho_factor, cho_solve
from jaxtyping import Array, ArrayLike

Derivatives = Callable[[Array], tuple[Array, Array]]
"""From the weights to the loss's gradient and the Fisher information, over the flattened weights."""


class State(NamedTuple):
    weights: Array
    loss: Array
    damping: Array
    """As a share of the information's mean diagonal entry."""


def init(weights: Array, loss: Callable[[Array], Array], damping: ArrayLike = 1e-2) -> State:
    value = loss(weights)
    return State(weights, value, jnp.full_like(value, damping))


def step(key: Array | None, state: State, loss: Callable[[Array], Array], derivatives: Derivatives) -> State:
    """Try one move. If it lowers the loss, take it and damp less; otherwise stay and damp more."""
    gradient, information = derivatives(state.weights)
    ridge = state.damping * jnp.diag(information).mean() * jnp.eye(len(gradient), dtype=gradient.dtype)
    weights = state.weights - cho_solve(cho_factor(information + ridge), gradient).reshape(state.weights.shape)
    value = loss(weights)
    better = value < state.loss
    damping = jnp.clip(state.damping * jnp.where(better, 1 / 3, 4), jnp.finfo(value.dtype).eps, 1e6)
    return State(jnp.where(better, weights, state.weights), jnp.where(better, value, state.loss), damping)
