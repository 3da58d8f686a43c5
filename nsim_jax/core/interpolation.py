"""Product units at a fraction of their cost, by interpolating the powers of distance.

`distance^beta` is smooth in `ln distance`, so it is evaluated at a few Chebyshev nodes, summed over the units
there, and carried to the pairs by a basis computed once. The work on pairs then does not grow with the units.
The layout and the written-out sums suit XLA's CPU compiler; `experiments.benchmarks.searches` times them.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float
from numpy.polynomial import chebyshev

from nsim_jax.core.arrays import EXACT
from nsim_jax.core.product_units import INPUT_RANGE, Weights

NODES = 12
_LANES = 8
_LOG_LOW, _LOG_HIGH = np.log(INPUT_RANGE)
_POINTS = chebyshev.chebpts1(NODES)
_LOG_NODES = (_LOG_LOW + (_LOG_HIGH - _LOG_LOW) * (_POINTS + 1) / 2).tolist()


def distance_basis(
    distance: Float[ArrayLike, "origins destinations"],
) -> Float[np.ndarray, "destinations nodes origins"]:
    """The Lagrange polynomials of the nodes, at scaled distances."""
    position = 2 * (np.log(distance) - _LOG_LOW) / (_LOG_HIGH - _LOG_LOW) - 1
    at_pairs, at_nodes = (chebyshev.chebvander(x, NODES - 1) for x in (position, _POINTS))
    return np.ascontiguousarray((at_pairs @ np.linalg.inv(at_nodes)).transpose(1, 2, 0))


@jax.custom_vjp
def interpolated_units(
    weights: Weights,
    log_size: Float[Array, " destinations"],
    basis: Float[Array, "destinations nodes origins"],
) -> Float[Array, "destinations origins"]:
    """`product_units`, transposed, since sums over the first axis are the quick ones.

    Its gradient is in the weights alone.
    """
    return _forward(weights, log_size, basis)[0]


def _forward(weights: Weights, log_size: Array, basis: Array) -> tuple[Array, tuple]:
    # The compiler vectorises over whole groups of units and would take a remainder one by one.
    size_power, distance_power, gamma = jnp.pad(weights, ((0, 0), (0, -weights.shape[1] % _LANES)))[..., None]
    by_size = jnp.exp(size_power * log_size)
    by_node = jnp.exp(distance_power * jnp.array(_LOG_NODES, weights.dtype))
    groups = (slice(first, first + _LANES) for first in range(0, len(gamma), _LANES))
    at_nodes = sum(((gamma * by_node)[group, :, None] * by_size[group, None]).sum(0) for group in groups)
    attraction = sum(basis[:, node] * row[:, None] for node, row in enumerate(jnp.asarray(at_nodes)))
    return jnp.asarray(attraction), (weights, log_size, basis, by_size, by_node)


def _backward(kept: tuple, slope: Array) -> tuple[Array, None, None]:
    weights, log_size, basis, by_size, by_node = kept
    hidden, gamma = weights.shape[1], weights[2]
    at_nodes = jnp.einsum("ji,jki->jk", slope, basis, precision=EXACT)
    factors = jnp.vstack([by_size[:hidden] * log_size, by_size[:hidden]])
    size_slope, unit_slope = jnp.dot(factors, at_nodes, precision=EXACT).reshape(2, hidden, NODES)
    nodes = jnp.array(_LOG_NODES, weights.dtype)
    slopes = jnp.stack([gamma[:, None] * size_slope, gamma[:, None] * unit_slope * nodes, unit_slope])
    return (slopes * by_node[:hidden]).sum(-1), None, None


interpolated_units.defvjp(_forward, _backward)
