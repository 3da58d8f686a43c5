"""Sums over the pairs of each zone.

Pairs are the cells of a grid `(periods, origins, destinations)` or of a list `(pairs,)`. An `index` gives
each cell's zone and broadcasts to the cells, so `values[index]` spreads zone values over either form.
"""

from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

Leaf: TypeAlias = Any
"""An array in a record that is built from NumPy on the host, and holds JAX arrays once inside `jit`."""

EXACT = jax.lax.Precision.HIGHEST  # accelerators otherwise round the inputs of float32 products


def _within_zone(index: Array) -> tuple[int, ...]:
    return tuple(axis - index.ndim for axis, extent in enumerate(index.shape) if extent == 1)


def sum_by(values: Float[Array, "..."], index: Int[Array, "..."], zones: int) -> Float[Array, "... zones"]:
    """Sum the cells of each zone. Axes before the cells' are kept."""
    kept = values.shape[: values.ndim - index.ndim]
    partial = values.sum(_within_zone(index)).reshape(*kept, index.size)
    return jnp.moveaxis(jax.ops.segment_sum(jnp.moveaxis(partial, -1, 0), index.ravel(), zones), 0, -1)


def max_by(values: Float[Array, "..."], index: Int[Array, "..."], zones: int) -> Float[Array, " zones"]:
    return jax.ops.segment_max(values.max(_within_zone(index)).ravel(), index.ravel(), zones)


def carry(
    weight: Float[Array, "..."],
    values: Float[Array, "k sources"],
    source: Int[Array, "..."],
    target: Int[Array, "..."],
    zones: int,
) -> Float[Array, "k zones"]:
    """For each target zone, the sum over its pairs of `weight` times the value at the pair's other end."""
    if weight.ndim == 1:  # with the pairs first, gathers and scatters move whole rows
        return jax.ops.segment_sum(weight[:, None] * values.T[source], target, zones).T
    spread = values[:, source]
    if source.shape[1] == 1 and target.shape[2] == 1:
        sums = jnp.einsum("pij,kpj->kpi", weight, spread[:, :, 0], precision=EXACT)[..., None]
    elif source.shape[2] == 1 and target.shape[1] == 1:
        sums = jnp.einsum("pij,kpi->kpj", weight, spread[..., 0], precision=EXACT)[:, :, None]
    else:
        sums = weight * spread
    return sum_by(sums, target, zones)
