"""Running a pure function in double precision: compiled, or in NumPy where that ends before a compiler would.

The choice rests on the job's size alone, so the same call always gives the same digits.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

import jax
import numpy as np

from nsim_jax.core.arrays import in_numpy, xp
from nsim_jax.run.batches import Tree, map_members
from nsim_jax.run.workers import batch_size_for

Result = TypeVar("Result")

# A longer program takes longer both to run and to compile, so one limit serves all.
MOST_UNCOMPILED = 2_000_000
_CALL_OVERHEAD = 5_000
_BYTES_PER_CELL = 64

_compiled = cache(jax.jit)


def _is_small(cells: float, repeats: float) -> bool:
    return (cells + _CALL_OVERHEAD) * repeats <= MOST_UNCOMPILED


def run_once(function: Callable[..., Result], *arguments: Any, cells: float, repeats: float = 1) -> Result:
    """`function(*arguments)` as NumPy. It passes over `cells`, and `repeats` like calls are expected in all."""
    if _is_small(cells, repeats):
        return in_numpy(function)(*arguments)
    with jax.enable_x64(True):
        return jax.tree.map(np.asarray, _compiled(function)(*arguments))


def run_each(
    function: Callable[[Tree, Tree], Tree], shared: Tree, members: Tree, *, cells: int, repeats: int = 1
) -> Tree:
    """As `map_members`, for a function that passes over `cells`, `repeats` times for each member."""
    count = len(jax.tree.leaves(members)[0])
    if _is_small(cells, count * repeats):
        return in_numpy(lambda: xp.map(partial(function, shared), members))()
    with jax.enable_x64(True):
        return map_members(function, shared, members, batch_size=batch_size_for(count, _BYTES_PER_CELL * cells))
