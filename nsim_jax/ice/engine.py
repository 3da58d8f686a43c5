"""The pure learner driven from NumPy: double precision, and blocks of a fixed size that compile once."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from nsim_jax.ice import learner
from nsim_jax.ice.learner import Prediction, State
from nsim_jax.memory import require_memory

_FEW_ROWS = 4
_LEARN_BLOCK = 2048
_PREDICT_BLOCK = 256
_PATHS = 200

_init = jax.jit(learner.init, static_argnames=("inputs", "degree", "capacity", "delay"))
_scan = jax.jit(learner.scan)
_predict = jax.jit(jax.vmap(learner.predict, (None, 0)))
_simulate = jax.jit(jax.vmap(learner.simulate, (None, None, 0)))


def layout(inputs: int, settings: Any, **sizes: Any) -> State:
    """The shapes of a state, without its memory."""
    with jax.enable_x64(True):
        return jax.eval_shape(partial(_init, inputs, **sizes), settings)


def start(inputs: int, settings: Any, **sizes: Any) -> State:
    size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(layout(inputs, settings, **sizes)))
    require_memory(
        4 * size, f"An ICE learner with {inputs:,} inputs", "Use fewer inputs or a lower capacity."
    )
    with jax.enable_x64(True):
        return _init(inputs, settings, **sizes)


def _blocks(arrays: Sequence[np.ndarray], size: int) -> Iterator[tuple[int, list[np.ndarray]]]:
    for first in range(0, max(len(arrays[0]), 1), size):
        parts = [array[first : first + size] for array in arrays]
        count = len(parts[0])
        if count < size:
            parts = [np.concatenate([part, np.zeros((size - count, *part.shape[1:]))]) for part in parts]
        yield count, parts


def _joined(blocks: list[list[np.ndarray]]) -> Prediction:
    return Prediction(*map(np.concatenate, zip(*blocks, strict=True)))  # type: ignore[arg-type]


def learn(state: State, X: np.ndarray, y: np.ndarray) -> tuple[State, Prediction]:
    blocks = []
    with jax.enable_x64(True):
        for count, block in _blocks([X, y], _FEW_ROWS if len(y) <= _FEW_ROWS else _LEARN_BLOCK):
            state, prediction = _scan(state, *block, np.int32(count))
            blocks.append([np.asarray(column)[:count] for column in prediction])
    return state, _joined(blocks)


def predict(state: State, X: np.ndarray) -> Prediction:
    with jax.enable_x64(True):
        blocks = _blocks([X], 1 if len(X) <= _FEW_ROWS else _PREDICT_BLOCK)
        return _joined(
            [[np.asarray(column)[:count] for column in _predict(state, *block)] for count, block in blocks]
        )


def forecast(state: State, window: np.ndarray, steps: int, with_std: bool) -> tuple[np.ndarray, np.ndarray]:
    """The path without errors, and how far paths with simulated errors stray from it."""
    shocks = np.zeros((1, steps))
    if with_std:
        noise = np.random.default_rng(0).normal(size=(_PATHS, steps))
        shocks = np.vstack([shocks, noise / np.sqrt(np.mean(noise**2, axis=0))])
    with jax.enable_x64(True):
        paths = np.array(_simulate(state, window, shocks))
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
