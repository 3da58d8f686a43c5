"""Prototypes and their Gaussian receptive fields.

A field's reach is the squared distance to the nearest other prototype. The activation at squared distance d
is `overlap ** (d / reach)`: a Gaussian that has fallen to the paper's lambda at that neighbour.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

WHOLE_DOMAIN = 1e12  # the reach of a prototype without neighbours
_LEAST_REACH = 1e-12
_FARTHEST = 1e30
_UNROLLED_INPUTS = 16
_LAST = jnp.iinfo(jnp.int32).max


class Fields(NamedTuple):
    position: Array  # inputs by slots, so that distances vectorise over slots
    stretch: Array  # likewise: a field's weight on each input's squared difference
    inverse_reach: Array
    size: Array  # the first `size` slots are in use


def init(inputs: int, capacity: int, dtype: DTypeLike = float) -> Fields:
    ones = jnp.ones((inputs, capacity), dtype)
    return Fields(jnp.zeros_like(ones), ones, ones[0], jnp.zeros((), jnp.int32))


def _slots(fields: Fields) -> Array:
    return jnp.arange(len(fields.inverse_reach), dtype=jnp.int32)


def _squared_distances(fields: Fields, x: Array, metric: Array) -> Array:
    position, stretch = fields.position, fields.stretch
    x, metric = x.astype(position.dtype), jnp.minimum(metric, _FARTHEST).astype(position.dtype)

    def along(i: Array | int) -> Array:
        return stretch[i] * ((position[i] - x[i]) * metric[i]) ** 2

    if len(x) > _UNROLLED_INPUTS:
        return lax.fori_loop(1, len(x), lambda i, total: total + along(i), along(0))
    return sum(map(along, range(1, len(x))), along(0))


def remoteness(fields: Fields, x: Array, metric: Array) -> Array:
    """The exponent of each prototype's activation at `x`; infinite for an empty slot."""
    exponent = _squared_distances(fields, x, metric) * fields.inverse_reach
    return jnp.where(_slots(fields) < fields.size, jnp.where(exponent < _FARTHEST, exponent, _FARTHEST), jnp.inf)


def _bits(values: Array) -> Array:
    """Non-negative floats sort as their bits do, and XLA vectorises the minimum of integers only."""
    return lax.bitcast_convert_type(values.astype(jnp.float32), jnp.int32)


def smallest(values: Array, count: int) -> Array:
    """Slots of the `count` smallest of non-negative values, compared to about four digits.

    With the slot in a value's lowest bits, one minimum finds both. `lax.top_k` cannot join a compiled loop.
    """
    mask = (1 << (len(values) - 1).bit_length()) - 1
    keys = (_bits(values) & (_LAST - mask)) | jnp.arange(len(values), dtype=jnp.int32)
    found = [keys.min()]
    for _ in range(count - 1):
        found.append(jnp.where(keys > found[-1], keys, _LAST).min())
    return jnp.stack(found) & mask


def prototype(fields: Fields, slot: Array) -> tuple[Array, Array]:
    """Its position and stretch."""
    position, stretch = (lax.dynamic_index_in_dim(table, slot, 1, False) for table in fields[:2])
    return position, stretch


def place(fields: Fields, slot: Array, position: Array, stretch: Array, metric: Array) -> Fields:
    """Move a prototype, or add one in slot `size`, and shrink the fields that would cover it."""
    dtype = fields.position.dtype
    fields = fields._replace(
        position=lax.dynamic_update_index_in_dim(fields.position, position.astype(dtype), slot, 1),
        stretch=lax.dynamic_update_index_in_dim(fields.stretch, stretch.astype(dtype), slot, 1),
        size=jnp.maximum(fields.size, slot + 1),
    )
    own = _slots(fields) == slot
    apart = _squared_distances(fields, position, metric)
    is_neighbour = (_slots(fields) < fields.size) & ~own & (apart < WHOLE_DOMAIN)
    apart = jnp.where(is_neighbour, jnp.maximum(apart, _LEAST_REACH), WHOLE_DOMAIN)
    nearest = lax.bitcast_convert_type(_bits(apart).min(), jnp.float32)
    return fields._replace(inverse_reach=jnp.where(own, 1 / nearest, jnp.maximum(fields.inverse_reach, 1 / apart)))
