"""The attraction of Fischer's model: a weighted sum of product units in destination size and distance."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from nsim_jax.core.arrays import xp

Weights = Float[Array, "3 hidden"]
"""By row: each unit's exponent of size, its exponent of distance, and its weight `gamma` in the sum."""

INPUT_RANGE = (0.1, 0.9)
START_RANGE = 0.3
_LEAST_START_ATTRACTION = 0.1
_ROUNDING = 1e-5


def scale_input(values: ArrayLike, low: ArrayLike, high: ArrayLike) -> ArrayLike:
    """Map `low` to 0.1 and `high` to 0.9, linearly. A constant input goes to 0.1. NumPy in, NumPy out."""
    first, last = INPUT_RANGE
    return first + (last - first) * (values - low) / (high - low + (high == low))  # type: ignore[operator]


def product_units(weights: Weights, size: ArrayLike, distance: ArrayLike) -> Float[Array, "..."]:
    """`sum_h gamma_h * size^beta_h1 * distance^beta_h2`, for scaled inputs that broadcast together."""
    log_size, log_distance = xp.log(size), xp.log(distance)
    # A sum written out unit by unit compiles to one loop, with no array of pairs by units.
    terms = (gamma * xp.exp(b1 * log_size + b2 * log_distance) for b1, b2, gamma in weights.T)
    return sum(terms, xp.zeros((), weights.dtype))


def least_attraction(weights: Weights, size: Array, distance: Array) -> Array:
    """Under this, single precision could get the sign of what cancelling units leave wrong."""
    return _ROUNDING * product_units(xp.vstack([weights[:2], abs(weights[2:])]), size, distance)


def initial_weights(key: Array, hidden: int) -> Weights:
    """Uniform on [-0.3, 0.3], drawn again until the attraction keeps clear of zero for every input.

    Flows are ratios of attractions, so a start near zero predicts negative flows or has a vast gradient.
    """
    # Two draws in five are good at the least, so all 64 fail once in 10^14 starts.
    draws = jax.random.uniform(key, (64, 3, hidden), jnp.float32, -START_RANGE, START_RANGE)
    inputs = jnp.geomspace(*INPUT_RANGE, 5, dtype=jnp.float32)
    attraction = jax.vmap(lambda weights: product_units(weights, inputs[:, None], inputs))(draws)
    clearance = jnp.maximum(attraction.min((1, 2)), -attraction.max((1, 2)))
    return draws[jnp.argmax(clearance >= _LEAST_START_ATTRACTION)].astype(float)
