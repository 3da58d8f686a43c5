"""Running scales of the inputs and the target, and the screen against missing and wild values."""

from typing import NamedTuple, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from nsim_jax.core.arrays import choose, ratio

MARGIN = 2.0  # a value is wild when it lies this many ranges outside the range seen so far
EARLY_ROWS, EARLY_MARGIN = 12, 100.0
MEMORY = 10_000
LARGEST = 1e30  # beyond this lie the fill values of file formats, and overflow

Values = TypeVar("Values", Array, np.ndarray)


class Scales(NamedTuple):
    """One entry for each input, then one for the target."""

    rows: Array
    mean: Array
    variance: Array
    low: Array
    high: Array
    wild_count: Array
    was_wild: Array


class Sample(NamedTuple):
    """A row as the learners see it: finite, within bounds and still in the user's units."""

    x: Array
    y: Array
    inverse_sd: Array
    y_mean: Array
    y_variance: Array
    y_bounds: Array  # beyond which a prediction would be wild
    learnable: Array


def init(inputs: int) -> Scales:
    zeros = jnp.zeros(inputs + 1)
    return Scales(jnp.zeros(()), zeros, zeros, zeros, zeros, zeros, zeros > 0)


def is_known(values: Values) -> Values:
    return abs(values) <= LARGEST  # type: ignore[return-value]


def _bounds(scales: Scales) -> Array:
    span = scales.high - scales.low
    margin = jnp.where(span > 0, jnp.where(scales.rows < EARLY_ROWS, EARLY_MARGIN, MARGIN) * span, jnp.inf)
    return jnp.stack([scales.low - margin, scales.high + margin])


def update(scales: Scales, x: Array, y: Array) -> tuple[Scales, Sample]:
    """Take in a row. The sample's `x` and `inverse_sd`, which predictions use, do not depend on `y`."""
    raw = jnp.append(x, y)
    known = is_known(raw)
    bounds = _bounds(scales)
    values = jnp.clip(jnp.where(known, raw, scales.mean), bounds[0], bounds[1])
    wild = values != raw
    # A lone wild value is taken for a fault and two in a row for a real shift. Lone ones that keep coming
    # widen the range ever more slowly, so that a column of rare real spikes is admitted in the end.
    lone = wild & ~scales.was_wild
    wild_count = scales.wild_count + lone
    inside = jnp.clip(values, scales.low, scales.high)
    admitted = jnp.where(lone, inside + (values - inside) * ratio(0.15, wild_count), values)
    # Later rows weigh more, so that a wild value among the first few, which no screen can know, fades fast.
    rate = 1 / jnp.minimum(scales.rows / 4 + 1, MEMORY)
    change = admitted - scales.mean
    mean = scales.mean + rate * change
    variance = (1 - rate) * (scales.variance + rate * change**2)
    sd = jnp.sqrt(variance)
    widest = 3 * sd * jnp.sqrt(scales.rows + 1)
    new = Scales(
        rows=scales.rows + 1,
        mean=mean,
        variance=variance,
        low=jnp.maximum(jnp.minimum(scales.low, admitted), mean - widest),
        high=jnp.minimum(jnp.maximum(scales.high, admitted), mean + widest),
        wild_count=wild_count,
        was_wild=wild,
    )
    # A column that has long been constant has a variance that decays toward zero, and no scale.
    inverse_sd = ratio(1.0, jnp.where(sd > 1e-13 * jnp.abs(mean) + 1 / LARGEST, sd, 0))[:-1]
    sample = Sample(admitted[:-1], admitted[-1], inverse_sd, mean[-1], variance[-1], bounds[:, -1], ~wild.any())
    return choose(known.all(), new, scales), sample
