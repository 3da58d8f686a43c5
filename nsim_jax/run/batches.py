"""Apply a pure function to many members (replicates, starts, grid cells) in batches, on all devices."""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from nsim_jax.run.options import RunOptions
from nsim_jax.run.progress import progress_bar
from nsim_jax.run.workers import Device, run_workers, worker_devices

Tree = Any
DEFAULT_RUN = RunOptions()


@partial(jax.jit, static_argnums=0)
def _apply(function: Callable[[Tree, Tree], Tree], shared: Tree, batch: Tree) -> Tree:
    if jax.tree.leaves(batch)[0].shape[0] > 1:
        return jax.vmap(function, (None, 0))(shared, batch)
    result = function(shared, jax.tree.map(lambda leaf: leaf[0], batch))
    return jax.tree.map(lambda leaf: jax.numpy.asarray(leaf)[None], result)


def map_members(
    function: Callable[[Tree, Tree], Tree],
    shared: Tree,
    members: Tree,
    *,
    batch_size: int,
    label: str | None = None,
    run: RunOptions = DEFAULT_RUN,
) -> Tree:
    """`function(shared, member)` for each member along the leading axis of `members`, stacked as NumPy.

    `function` is pure and hashable: a module's function, or a frozen dataclass that carries static settings.
    It is compiled once for each set of shapes. Members hold plain numbers, so pass seeds and not PRNG keys.
    """
    members = jax.tree.map(np.asarray, members)
    count = len(jax.tree.leaves(members)[0])
    batch_size = max(1, min(batch_size, count))
    devices = worker_devices(run.threads)[: -(-count // batch_size)]
    placed = {device: jax.device_put(shared, device) for device in set(devices)}
    waiting, lock, results, finished = deque(range(count)), threading.Lock(), None, 0

    def work(device: Device) -> bool:
        nonlocal results, finished
        with lock:
            taken = [waiting.popleft() for _ in range(min(batch_size, len(waiting)))]
        if not taken:
            return False
        padded = np.resize(taken, batch_size)
        batch = jax.tree.map(lambda leaf: leaf[padded], members)
        if not jax.tree.leaves(shared):
            batch = jax.device_put(batch, device)
        output = jax.tree.map(np.asarray, _apply(function, placed[device], batch))
        with lock:
            if results is None:
                results = jax.tree.map(lambda leaf: np.zeros((count, *leaf.shape[1:]), leaf.dtype), output)
            for whole, part in zip(jax.tree.leaves(results), jax.tree.leaves(output), strict=True):
                whole[taken] = part[: len(taken)]
            finished += len(taken)
            show(finished)
        return True

    with progress_bar(label if run.progress else None, count) as show:
        run_workers(work, devices)
    return results
