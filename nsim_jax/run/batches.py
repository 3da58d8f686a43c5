"""Apply a pure function to many members (replicates, starts, grid cells) in batches, on all devices."""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsim_jax.run import processes
from nsim_jax.run.checkpoint import Checkpoint, fingerprint
from nsim_jax.run.options import RunOptions
from nsim_jax.run.progress import progress_bar
from nsim_jax.run.workers import Device, run_workers, worker_devices

Tree = Any
DEFAULT_RUN = RunOptions()


def _all(results: Tree) -> Tree:
    return results


def map_members(
    function: Callable[[Tree, Tree], Tree],
    shared: Tree,
    members: Tree,
    *,
    batch_size: int,
    label: str | None = None,
    run: RunOptions = DEFAULT_RUN,
    keep: Callable[[Tree], Tree] = _all,
) -> Tree:
    """`function(shared, member)` for each member along the leading axis of `members`, stacked as NumPy.

    `function` is pure and hashable: a module's function, or a frozen dataclass that carries static settings.
    It is compiled once for each set of shapes. Members hold plain numbers, so pass seeds and not PRNG keys.
    `keep` picks the part of the results to hold.
    """
    return _Job(function, shared, (members,), batch_size, None, keep).complete(label, run)


def advance_members(
    function: Callable[[Tree, Tree, Tree], Tree],
    shared: Tree,
    members: Tree,
    states: Tree,
    finished: Callable[[Tree], np.ndarray],
    *,
    batch_size: int,
    label: str | None = None,
    run: RunOptions = DEFAULT_RUN,
) -> Tree:
    """Replace each member's state by `function(shared, member, state)` until it is `finished`.

    `finished` takes a batch of states as NumPy. A finished member gives its place in the batch to another.
    """
    states = jax.tree.map(np.array, states)
    return _Job(function, shared, (members, states), batch_size, finished).complete(label, run)


@partial(jax.jit, static_argnums=0)
def _apply(function: Callable[..., Tree], shared: Tree, batch: tuple) -> Tree:
    if jax.tree.leaves(batch)[0].shape[0] > 1:
        return jax.vmap(partial(function, shared))(*batch)
    result = function(shared, *jax.tree.map(lambda leaf: leaf[0], batch))
    return jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], result)


class _Job:
    """A queue of members that the workers draw on, and the results so far."""

    def __init__(
        self,
        function: Callable[..., Tree],
        shared: Tree,
        arguments: tuple,
        batch_size: int,
        is_finished: Callable[[Tree], np.ndarray] | None,
        keep: Callable[[Tree], Tree] = _all,
    ) -> None:
        self.function, self.shared, self.is_finished, self.keep = function, shared, is_finished, keep
        self.arguments = jax.tree.map(np.asarray, arguments)
        self.count = len(jax.tree.leaves(self.arguments)[0])
        self.batch_size = max(1, min(batch_size, self.count))
        # States are updated in place, so each call starts where the last one ended.
        self.results = self.arguments[-1] if is_finished else None
        self.finished = np.zeros(self.count, bool)
        self.lock = threading.Lock()

    def complete(self, label: str | None, run: RunOptions) -> Tree:
        process, process_count = processes.position()
        own = np.arange(process, self.count, process_count)
        if self.results is None and (run.checkpoint is not None or process_count > 1 or self.count == 0):
            batch = jax.tree.map(lambda a: np.zeros_like(a, shape=(self.batch_size, *a.shape[1:])), self.arguments)
            self._allocate(self.keep(_apply.eval_shape(self.function, self.shared, batch)))
        digest, checkpoint = "", None
        if run.checkpoint is not None or process_count > 1:
            digest = fingerprint(self.function, (self.shared, self.arguments))
        if process_count > 1:
            processes.check_same_job(digest)
        if run.checkpoint is not None:
            arrays = jax.tree.leaves(self.results)
            checkpoint = Checkpoint(Path(run.checkpoint).expanduser(), next(run.job_numbers), process, digest, arrays)
            checkpoint.restore(self.finished)
        self._work_through(own, checkpoint, label if run.progress and process == 0 else None, run.threads)
        if process_count > 1:
            processes.exchange(jax.tree.leaves(self.results))
        return self.results

    def _allocate(self, like: Tree) -> None:
        self.results = jax.tree.map(lambda leaf: np.zeros((self.count, *leaf.shape[1:]), leaf.dtype), like)

    def _work_through(
        self, own: np.ndarray, checkpoint: Checkpoint | None, label: str | None, threads: int | None
    ) -> None:
        waiting = deque(own[~self.finished[own]].tolist())
        if not waiting:
            return
        devices = worker_devices(threads)[: -(-len(waiting) // self.batch_size)]
        placed = {device: jax.device_put(self.shared, device) for device in set(devices)}
        placed_by_shared = bool(jax.tree.leaves(self.shared))

        def save() -> None:
            if checkpoint:
                checkpoint.save(np.union1d(own, np.flatnonzero(self.finished)), self.finished)

        def work(device: Device) -> bool:
            with self.lock:
                taken = np.array([waiting.popleft() for _ in range(min(self.batch_size, len(waiting)))])
            if not len(taken):
                return False
            padded = np.resize(taken, self.batch_size)
            batch = jax.tree.map(lambda leaf: leaf[padded], self.arguments)
            output = _apply(self.function, placed[device], batch if placed_by_shared else jax.device_put(batch, device))
            output = jax.tree.map(lambda leaf: np.asarray(leaf)[: len(taken)], self.keep(output))
            with self.lock:
                self._store(taken, output)
                waiting.extendleft(taken[~self.finished[taken]].tolist())
                show(int(self.finished[own].sum()))
                if checkpoint and checkpoint.due():
                    save()
            return True

        try:
            with progress_bar(label, len(own)) as show:
                run_workers(work, devices)
        finally:
            save()

    def _store(self, taken: np.ndarray, output: Tree) -> None:
        if self.results is None:
            self._allocate(output)
        for whole, part in zip(jax.tree.leaves(self.results), jax.tree.leaves(output), strict=True):
            whole[taken] = part
        self.finished[taken] = self.is_finished(output) if self.is_finished else True
