"""Small symmetric systems."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from nsim_jax.core.effects import ratio
from nsim_jax.core.layout import EXACT

# Up to here, products with one vector at a time beat a matrix product, which copies its operands.
_FEW_COLUMNS = 4


def gram(left: Array, right: Array) -> Array:
    """Inner products over all axes but the first."""
    left, right = (x.reshape(len(x), math.prod(x.shape[1:])) for x in (left, right))
    if 0 < len(right) <= _FEW_COLUMNS:
        return jnp.stack([jnp.matmul(left, column, precision=EXACT) for column in right], 1)
    return jnp.matmul(left, right.T, precision=EXACT)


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
    scale = ratio(jnp.ones((), matrix.dtype), jnp.sqrt(abs(jnp.diag(matrix))))[:, None]
    least = max(tolerance, 10 * float(jnp.finfo(matrix.dtype).eps))

    def pivot(k: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        rows, free = state
        keep = free[k] & (rows[k, k] > least)
        row = jnp.where(keep, rows[k] / rows[k, k], 0)
        return (rows - rows[:, k, None] * row).at[k].set(row), free.at[k].set(keep)

    rows, free = jax.lax.fori_loop(0, len(matrix), pivot, (scale * jnp.hstack([matrix * scale.T, right]), free))
    return scale * rows[:, len(matrix) :], free
