"""The pure learner driven from NumPy: double precision, and blocks of a fixed size that compile once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nsim_jax.core.arrays import in_numpy, xp
from nsim_jax.ice import learner, local
from nsim_jax.ice.learner import Prediction, State
from nsim_jax.ice.loops import as_one_kernel
from nsim_jax.ice.network import Network
from nsim_jax.ice.settings import PaperSettings
from nsim_jax.memory import require_memory

_FEW_ROWS = 4
_LEARN_BLOCK = 2048
_PREDICT_BLOCK = 256
_PATHS = 200
_KERNEL_COEFFICIENTS = 60


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    """A state as one vector. A call pays for each array that it passes, and a state has ninety."""

    values: Any
    structure: Any = field(metadata={"static": True})
    parts: tuple[tuple[int, tuple[int, ...], np.dtype], ...] = field(metadata={"static": True})
    """Each array's size, shape and type."""

    def state(self) -> State:
        arrays, start = [], 0
        for size, shape, dtype in self.parts:
            arrays.append(self.values[start : start + size].reshape(shape).astype(dtype))
            start += size
        return jax.tree.unflatten(self.structure, arrays)


def _pack(state: State) -> Packed:
    # JAX's ravel_pytree does the same, but would compile two more programs to pack and unpack.
    arrays, structure = jax.tree.flatten(state)
    parts = tuple((array.size, array.shape, array.dtype) for array in arrays)
    return Packed(xp.concatenate([array.ravel().astype(float) for array in arrays]), structure, parts)


@partial(jax.jit, static_argnames=("inputs", "degree", "capacity", "delay"))
def _init(inputs: int, settings: Any, degree: str, capacity: int, delay: int) -> Packed:
    return _pack(learner.init(inputs, settings, degree=degree, capacity=capacity, delay=delay))


def _scan_packed(packed: Packed, X: Array, y: Array, count: Array) -> tuple[Packed, Array]:
    state, prediction = learner.scan(packed.state(), X, y, count)
    return _pack(state), jnp.stack(prediction)


@jax.jit
def _scan(packed: Packed, X: Array, y: Array, count: Array) -> tuple[Packed, Array]:
    networks = packed.state().banks[0].voters
    # The paper's solve is a library call, and so is a sum over 4,096 numbers or more: no kernel can hold one.
    if isinstance(networks, Network) and networks.models.coef.shape[-1] < _KERNEL_COEFFICIENTS:
        return as_one_kernel(_scan_packed, packed, X, y, count)
    return _scan_packed(packed, X, y, count)


@jax.jit
def _predict(packed: Packed, X: Array) -> Array:
    return jnp.stack(jax.vmap(learner.predict, (None, 0))(packed.state(), X))


@jax.jit
def _simulate(packed: Packed, window: Array, shocks: Array) -> Array:
    return jax.vmap(learner.simulate, (None, None, 0))(packed.state(), window, shocks)


pack = in_numpy(_pack)


def unpack(packed: Packed) -> State:
    """The state in NumPy arrays."""
    return jax.device_get(packed).state()


def layout(inputs: int, settings: Any, **sizes: Any) -> State:
    """The shapes of a state, without its memory."""
    with jax.enable_x64(True):
        return jax.eval_shape(partial(learner.init, inputs, **sizes), settings)


def start(inputs: int, settings: Any, degree: str, capacity: int, delay: int) -> Packed:
    networks = 1 if isinstance(settings, PaperSettings) else len(settings)
    size = 8 * networks * capacity * (local.coefficient_count(inputs, degree) + 2) ** 2
    require_memory(5 * size, f"An ICE learner with {inputs:,} inputs", "Use fewer inputs or a lower capacity.")
    with jax.enable_x64(True):
        return _init(inputs, settings, degree, capacity, delay)


def _blocks(arrays: Sequence[np.ndarray], size: int) -> Iterator[tuple[int, list[np.ndarray]]]:
    for first in range(0, max(len(arrays[0]), 1), size):
        parts = [array[first : first + size] for array in arrays]
        count = len(parts[0])
        if count < size:
            parts = [np.concatenate([part, np.zeros((size - count, *part.shape[1:]))]) for part in parts]
        yield count, parts


def _joined(blocks: list[np.ndarray]) -> Prediction:
    value, std, prototypes, models = np.concatenate(blocks, axis=1)
    return Prediction(value, std, prototypes.astype(int), models.astype(int))


def learn(packed: Packed, X: np.ndarray, y: np.ndarray) -> tuple[Packed, Prediction]:
    blocks = []
    with jax.enable_x64(True):
        for count, block in _blocks([X, y], _FEW_ROWS if len(y) <= _FEW_ROWS else _LEARN_BLOCK):
            packed, predictions = _scan(packed, *block, np.int32(count))
            blocks.append(np.asarray(predictions)[:, :count])
    return packed, _joined(blocks)


def predict(packed: Packed, X: np.ndarray) -> Prediction:
    with jax.enable_x64(True):
        blocks = _blocks([X], 1 if len(X) <= _FEW_ROWS else _PREDICT_BLOCK)
        return _joined([np.asarray(_predict(packed, *block))[:, :count] for count, block in blocks])


def forecast(packed: Packed, window: np.ndarray, steps: int, with_std: bool) -> tuple[np.ndarray, np.ndarray]:
    """The path without errors, and how far paths with simulated errors stray from it."""
    shocks = np.zeros((1, steps))
    if with_std:
        noise = np.random.default_rng(0).normal(size=(_PATHS, steps))
        shocks = np.vstack([shocks, noise / np.sqrt(np.mean(noise**2, axis=0))])
    with jax.enable_x64(True):
        paths = np.array(_simulate(packed, window, shocks))
    return paths[0], np.sqrt(np.sum((paths - paths[0]) ** 2, axis=0) / _PATHS)


def to_arrays(state: State) -> dict[str, np.ndarray]:
    return {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(state)}


def from_arrays(arrays: dict[str, np.ndarray], shapes: State) -> State:
    def checked(path: Any, shape: jax.ShapeDtypeStruct) -> np.ndarray:
        array = arrays[_name(path)]
        if (array.shape, array.dtype) != (shape.shape, shape.dtype):
            raise ValueError(f"{_name(path)} has the wrong shape or type")
        return array

    return jax.tree.map_with_path(checked, shapes)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
