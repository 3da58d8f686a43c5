"""Normal equations: sums over the pairs, and small symmetric systems."""

import math

from jaxtyping import Array, Bool, Float

from nsim_jax.core.arrays import ratio, xp
from nsim_jax.core.effects import Side

# Up to here, sums over one column at a time beat whole-matrix operations, which copy their operands.
_FEW_COLUMNS = 4


def inner(left: Array, right: Array) -> Array:
    """Inner products over all axes but the first."""
    left, right = (x.reshape(len(x), math.prod(x.shape[1:])) for x in (left, right))
    return xp.matmul(left, right.T)


def weighted_sums(side: Side, columns: Array, weight: Array) -> Float[Array, "k zones"]:
    if 0 < len(columns) <= _FEW_COLUMNS:
        return xp.stack([side.sum(weight * column) for column in columns])
    return side.sum(weight * columns)


def weighted_totals(columns: Array, weight: Array) -> Float[Array, "k 1"]:
    if 0 < len(columns) <= _FEW_COLUMNS:
        return xp.stack([(weight * column).sum() for column in columns])[:, None]
    return inner(columns, weight[None])


def gram(columns: Array, weight: Array) -> Float[Array, "k k"]:
    """The columns' weighted inner products with each other."""
    if not 0 < len(columns) <= _FEW_COLUMNS:
        return inner(columns, weight * columns)
    order = range(len(columns))
    lower = {(j, k): (weight * columns[j] * columns[k]).sum() for j in order for k in order[: j + 1]}
    return xp.array([[lower[max(j, k), min(j, k)] for j in order] for k in order])


def eliminate(
    matrix: Float[Array, "n n"], right: Float[Array, "n k"], free: Bool[Array, " n"], tolerance: float = 0.0
) -> tuple[Float[Array, "n k"], Bool[Array, " n"]]:
    """Solve for the `free` unknowns in order, and say which were solved for. The others are zero.

    An unknown is dropped when the earlier ones leave no more than the share `tolerance` of its diagonal.
    This is Gauss-Jordan elimination and not LAPACK, whose batched routines wait inside XLA's thread pool: two
    vmapped solves at once can then deadlock.
    """
    if not len(matrix):
        return right, free
    scale = ratio(1.0, xp.sqrt(abs(xp.diag(matrix))))[:, None]
    least = max(tolerance, 10 * float(xp.finfo(matrix.dtype).eps))

    def pivot(k: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        rows, free = state
        keep = free[k] & (rows[k, k] > least)
        row = xp.where(keep, rows[k] / rows[k, k], 0)
        own = xp.arange(len(free)) == k
        return xp.where(own[:, None], row, rows - rows[:, k, None] * row), xp.where(own, keep, free)

    rows, free = xp.fori_loop(0, len(matrix), pivot, (scale * xp.hstack([matrix * scale.T, right]), free))
    return scale * rows[:, len(matrix) :], free
