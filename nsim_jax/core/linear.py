"""Small symmetric systems."""

import math

from jaxtyping import Array, Bool, Float

from nsim_jax.core.arrays import ratio, xp

# Up to here, products with one vector at a time beat a matrix product, which copies its operands.
_FEW_COLUMNS = 4


def gram(left: Array, right: Array) -> Array:
    """Inner products over all axes but the first."""
    left, right = (x.reshape(len(x), math.prod(x.shape[1:])) for x in (left, right))
    if 0 < len(right) <= _FEW_COLUMNS:
        return xp.stack([xp.matmul(left, column) for column in right], 1)
    return xp.matmul(left, right.T)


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
