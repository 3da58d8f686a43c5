"""`xp` is `jax.numpy` with JAX's loops, except within `in_numpy`, where the same formulas run uncompiled.

Code that uses `xp` must not update an array in place, since NumPy would change the caller's.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, wraps
from types import ModuleType, SimpleNamespace
from typing import Any, ParamSpec, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

Leaf: TypeAlias = Any
"""An array in a record that is built from NumPy on the host, and holds JAX arrays once inside `jit`."""
Tree = TypeVar("Tree")
Arguments = ParamSpec("Arguments")

EXACT = jax.lax.Precision.HIGHEST  # accelerators otherwise round the inputs of float32 products


def _while_loop(go_on: Callable[[Tree], Any], step: Callable[[Tree], Tree], state: Tree) -> Tree:
    while go_on(state):
        state = step(state)
    return state


def _fori_loop(start: int, stop: int, step: Callable[[int, Tree], Tree], state: Tree, unroll: int = 1) -> Tree:
    for number in range(start, stop):
        state = step(number, state)
    return state


def _map(function: Callable[[Any], Tree], members: Any) -> Tree:
    leaves, structure = jax.tree.flatten(members)
    results = (function(jax.tree.unflatten(structure, member)) for member in zip(*leaves, strict=True))
    return jax.tree.map(lambda *each: np.stack(each), *results)


def _segment_sum(values: np.ndarray, index: np.ndarray, count: int) -> np.ndarray:
    sums = [np.bincount(index, column, count) for column in values.reshape(len(index), -1).T]
    return np.reshape(np.transpose(sums), (count, *values.shape[1:]))


def _segment_max(values: np.ndarray, index: np.ndarray, count: int) -> np.ndarray:
    top = np.full(count, -np.inf)
    np.maximum.at(top, index, values.astype(float, copy=False))
    return top


def _extended(library: ModuleType, **more: Callable[..., Any]) -> SimpleNamespace:
    return SimpleNamespace(**vars(library) | more)


_JAX = _extended(
    jnp,
    while_loop=jax.lax.while_loop,
    fori_loop=jax.lax.fori_loop,
    map=jax.lax.map,
    segment_sum=jax.ops.segment_sum,
    segment_max=jax.ops.segment_max,
    matmul=partial(jnp.matmul, precision=EXACT),
)
_NUMPY = _extended(
    np, while_loop=_while_loop, fori_loop=_fori_loop, map=_map, segment_sum=_segment_sum, segment_max=_segment_max
)
_library = ContextVar("library", default=_JAX)


class _CurrentLibrary:
    def __getattribute__(self, name: str) -> Any:
        return getattr(_library.get(), name)


xp = _CurrentLibrary()


def in_numpy(function: Callable[Arguments, Tree]) -> Callable[Arguments, Tree]:
    """The function with NumPy as `xp`, and as silent about infinities as compiled code is."""

    @wraps(function)
    def uncompiled(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Tree:
        before = _library.set(_NUMPY)
        try:
            with np.errstate(all="ignore"):
                return function(*arguments, **keywords)
        finally:
            _library.reset(before)

    return uncompiled


def ratio(top: Array | float, bottom: Array, otherwise: float = 0.0) -> Array:
    """`top / bottom` where `bottom` is above zero."""
    return xp.where(bottom > 0, top / xp.where(bottom > 0, bottom, 1), otherwise)


def choose(condition: Array, chosen: Tree, otherwise: Tree) -> Tree:
    return jax.tree.map(lambda a, b: xp.where(condition, a, b), chosen, otherwise)
