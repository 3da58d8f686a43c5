"""The losses of the paper's model on one bootstrap replicate: exact, and interpolated for speed."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from nsim_jax.core.constraints import origin_constrained
from nsim_jax.core.interpolation import interpolated_units
from nsim_jax.core.loss import poisson_loss
from nsim_jax.core.product_units import Weights, least_attraction, product_units

LEAST_SHARE = 1e-12
"""In the training loss, a share of an origin's flow under this counts as this, so negative ones cost dear."""


class Table(NamedTuple):
    """One row for each origin (and period). Cells that are not `possible` repeat harmless values."""

    size: Float[Array, "#origins destinations"]
    """Scaled, as `distance` is."""
    distance: Float[Array, "origins destinations"]
    possible: Bool[Array, "origins destinations"]
    flow: Float[Array, "origins destinations"]
    """Zero where unknown."""
    total: Float[Array, " origins"]
    basis: Float[Array, "destinations nodes origins"] | None = None
    """For `Interpolated`; zero where a pair is not possible."""


class Sample(NamedTuple):
    train: Int[Array, "origins destinations"]
    validation: Int[Array, "origins destinations"]


def shares(weights: Weights, table: Table) -> Float[Array, "origins destinations"]:
    attraction = jnp.where(table.possible, product_units(weights, table.size, table.distance), 0)
    return origin_constrained(attraction, jnp.ones_like(table.total))


def predicted_flows(weights: Weights, table: Table) -> Float[Array, "origins destinations"]:
    return shares(weights, table) * table.total[:, None]


def admissible(weights: Weights, table: Table) -> Bool[Array, ""]:
    """Whether every predicted flow is safely positive, as it also is when all attractions are negative."""
    attraction = product_units(weights, table.size, table.distance)
    sign = jnp.sign(jnp.where(table.possible, attraction, 0).sum())
    return ((sign * attraction > least_attraction(weights, table.size, table.distance)) | ~table.possible).all()


class Exact:
    """The objective that `run.driver` takes, straight from the model and the loss."""

    def __init__(self, table: Table, sample: Sample) -> None:
        self.table = table
        self.sample = Sample(*(counts.astype(table.flow.dtype) for counts in sample))

    def _loss(self, weights: Weights, counts: Array) -> Array:
        predicted = _floored(shares(weights, self.table)) * self.table.total[:, None]
        return poisson_loss(self.table.flow, predicted, counts)

    def train(self, weights: Weights) -> Array:
        return self._loss(weights, self.sample.train)

    def validation(self, weights: Weights) -> Array:
        positive = ((shares(weights, self.table) > 0) | ~self.table.possible).all()
        return jnp.where(positive, self._loss(weights, self.sample.validation), jnp.inf)

    def exact_validation(self, weights: Weights) -> Array:
        return jnp.where(admissible(weights, self.table), self._loss(weights, self.sample.validation), jnp.inf)


class Interpolated(Exact):
    """The same losses through `table.basis`, with all that is free of the weights computed once."""

    def __init__(self, table: Table, sample: Sample) -> None:
        super().__init__(table, sample)
        self.log_size = jnp.log(table.size[0])
        self.closed = (~table.possible.T).astype(table.flow.dtype)
        self.totals = [(counts * table.total[:, None]).T for counts in self.sample]
        self.observed = [(counts * table.flow).T for counts in self.sample]
        log_total = jnp.log(jnp.where(table.total > 0, table.total, 1))
        self.constants = [(observed * log_total).sum() for observed in self.observed]

    def _shares(self, weights: Weights) -> Float[Array, "destinations origins"]:
        attraction = interpolated_units(weights, self.log_size, self.table.basis)
        return attraction * (1 / attraction.sum(0))

    def _sum(self, share: Array, sample: int, barrier: Array | float = 0.0) -> Array:
        share = _floored(share)
        terms = self.totals[sample] * share - self.observed[sample] * jnp.log(share) + barrier
        return terms.sum(0).sum() - self.constants[sample]

    def train(self, weights: Weights) -> Array:
        return self._sum(self._shares(weights), 0)

    def validation(self, weights: Weights) -> Array:
        share = self._shares(weights)
        return self._sum(share, 1, barrier=jnp.where(share + self.closed > 0, 0, jnp.inf))


def _floored(share: Array) -> Array:
    # As jnp.maximum, NaN included, but with a cheaper derivative.
    return jnp.where(share < LEAST_SHARE, LEAST_SHARE, share)
