"""The hybrid's second stage: Fisher scoring, kept away from the edge where a flow turns negative."""

from dataclasses import dataclass

import jax.numpy as jnp
from jaxtyping import Array, Float

from nsim_jax.core.arrays import EXACT
from nsim_jax.core.product_units import Weights
from nsim_jax.models.paper.objective import Exact, shares
from nsim_jax.search import scoring

BARRIER = 0.012
"""Every pair, drawn or not, counts as this share of the mean flow, lest steps stick to the edge."""
RIDGE = 10.0
"""Adds `RIDGE * beta^2 / 2` for each exponent to a loss whose flows add up to the paper's."""


class Guarded(Exact):
    """The training loss with the barrier and the ridge. The validation loss has neither."""

    def _barrier(self) -> Float[Array, "origins destinations"]:
        return BARRIER * self.table.total.sum() / self.table.possible.sum() * self.table.possible

    def train(self, weights: Weights) -> Array:
        log_share = jnp.log(jnp.where(self.table.possible, shares(weights, self.table), 1))
        return super().train(weights) - (self._barrier() * log_share).sum() + RIDGE * (weights[:2] ** 2).sum() / 2

    def derivatives(self, weights: Weights) -> tuple[Array, Array]:
        """The gradient of `train` and its Fisher information, from the slopes of each pair's log share."""
        table, (size_power, distance_power, gamma) = self.table, weights
        logs = (jnp.log(table.size), jnp.log(table.distance), jnp.ones(()))
        factors = jnp.stack(jnp.broadcast_arrays(*logs)) * table.possible
        units = jnp.exp(size_power[:, None, None] * factors[0] + distance_power[:, None, None] * factors[1])
        attraction = jnp.tensordot(gamma, units, 1, precision=EXACT)
        summed = (attraction * table.possible).sum(1, keepdims=True)
        predicted, barrier = attraction / summed * table.total[:, None], self._barrier()
        root = jnp.sqrt(self.sample.train * predicted + barrier)
        residual = (self.sample.train * (predicted - table.flow) - barrier) / jnp.where(table.possible, root, 1)

        # The exponents' slopes lack their factor gamma here: it is cheaper to apply to the sums.
        mean_slopes = jnp.einsum("aij,hij->ahi", factors / summed, units, precision=EXACT)
        over = root / jnp.where(table.possible, attraction, 1)
        slopes = ((factors * over)[:, None] * units - mean_slopes[..., None] * root).reshape(weights.size, -1)
        scale = jnp.concatenate([gamma, gamma, jnp.ones_like(gamma)])
        ridge = jnp.zeros_like(weights).at[:2].set(RIDGE).ravel()
        gradient = scale * jnp.dot(slopes, residual.ravel(), precision=EXACT) + ridge * weights.ravel()
        information = jnp.einsum("an,bn->ab", slopes, slopes, precision=EXACT)
        return gradient, information * scale * scale[:, None] + jnp.diag(ridge)


@dataclass(frozen=True)
class Scoring:
    block: int = 5
    unroll: int = 1

    def init(self, weights: Weights, objective: Guarded) -> scoring.State:
        # The scale of gamma changes no flow. At one, the same damping suits gamma and the exponents.
        return scoring.init(weights.at[2].divide(abs(weights[2]).mean()), objective.train)

    def draw(self, key: Array, state: scoring.State) -> None:
        return None

    def move(self, drawn: None, state: scoring.State, objective: Guarded, step_size: Array) -> scoring.State:
        return scoring.step(None, state, objective.train, objective.derivatives)
