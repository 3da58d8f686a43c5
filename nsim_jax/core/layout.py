"""Between zones and their pairs.

Pairs are the cells of a grid `(periods, origins, destinations)` or of a list `(pairs,)`. An `index` gives each
cell's zone and broadcasts to the cells. On a grid it numbers the zones in order, so its shape says it all.
"""

from jaxtyping import Array, Float, Int

from nsim_jax.core.arrays import xp


def _within_zone(index: Array) -> tuple[int, ...]:
    return tuple(axis - index.ndim for axis, extent in enumerate(index.shape) if extent == 1)


def at_cells(values: Float[Array, "... zones"], index: Int[Array, "..."]) -> Float[Array, "..."]:
    """Each cell's zone's value."""
    return values[..., index] if index.ndim == 1 else values.reshape(*values.shape[:-1], *index.shape)


def sum_by(values: Float[Array, "..."], index: Int[Array, "..."], zones: int) -> Float[Array, "... zones"]:
    """Sum the cells of each zone. One axis before the cells' is kept."""
    if index.ndim == 1:  # with the pairs first, scatters move whole rows
        return xp.segment_sum(values.T, index, zones).T
    return values.sum(_within_zone(index)).reshape(*values.shape[: -index.ndim], zones)


def max_by(values: Float[Array, "..."], index: Int[Array, "..."], zones: int) -> Float[Array, " zones"]:
    return xp.segment_max(values, index, zones) if index.ndim == 1 else values.max(_within_zone(index)).ravel()


def carry(
    weight: Float[Array, "..."],
    values: Float[Array, "k sources"],
    source: Int[Array, "..."],
    target: Int[Array, "..."],
    zones: int,
) -> Float[Array, "k zones"]:
    """For each target zone, the sum over its pairs of `weight` times the value at the pair's other end."""
    if weight.ndim == 1:
        return xp.segment_sum(weight[:, None] * values.T[source], target, zones).T
    spread = at_cells(values, source)
    if source.shape[1] == 1 and target.shape[2] == 1:
        sums = xp.matmul(weight, spread[:, :, 0].transpose(1, 2, 0)).transpose(2, 0, 1)[..., None]
    elif source.shape[2] == 1 and target.shape[1] == 1:
        sums = xp.matmul(spread[..., 0].swapaxes(0, 1), weight).swapaxes(0, 1)[:, :, None]
    else:
        sums = weight * spread
    return sum_by(sums, target, zones)
