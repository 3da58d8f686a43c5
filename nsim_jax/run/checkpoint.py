"""Saving a job's results as they come, so that a killed run resumes where it stopped."""

import dataclasses
import hashlib
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

from nsim_jax import __version__, archive
from nsim_jax.errors import NsimError

_KIND, _VERSION = "checkpoint", 1
SECONDS_BETWEEN_SAVES = 2.0


def describe(function: Any) -> str:
    """A name for a function and its static settings that is the same in every process."""
    if dataclasses.is_dataclass(function) and not isinstance(function, type):
        settings = (describe(getattr(function, field.name)) for field in dataclasses.fields(function))
        return f"{describe(type(function))}({', '.join(settings)})"
    if isinstance(function, tuple):
        return f"({', '.join(map(describe, function))})"
    if hasattr(function, "__qualname__"):
        return f"{function.__module__}.{function.__qualname__}"
    return repr(function)


def fingerprint(function: Any, inputs: Any) -> str:
    """A digest of all that decides a job's result."""
    digest = hashlib.sha256(f"{__version__} {jax.enable_x64.value} {describe(function)}".encode())
    for path, leaf in jax.tree.leaves_with_path(inputs):
        array = np.asarray(leaf)
        digest.update(f"{jax.tree_util.keystr(path)} {array.dtype} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


class Checkpoint:
    """One process's file for one job. It holds `arrays`, each with a row for every member."""

    def __init__(self, folder: Path, job: int, process: int, digest: str, arrays: list[np.ndarray]) -> None:
        self.folder, self.job, self.digest, self.arrays = folder, job, digest, arrays
        self.path = folder / f"job-{job:04d}-process-{process}.checkpoint"
        self.next_save = 0.0

    def restore(self, finished: np.ndarray) -> None:
        """Fill the arrays and `finished` from this job's files, whichever processes wrote them."""
        for path in sorted(self.folder.glob(f"job-{self.job:04d}-process-*.checkpoint")):
            with archive.reading(path, _KIND, _VERSION) as (header, saved):
                if header["fingerprint"] != self.digest:
                    raise NsimError(
                        f"{self.folder} holds the checkpoints of a run with other data, settings or release "
                        "of nsim_jax. Repeat that run's command to resume it, or name an empty folder."
                    )
                taken = ~finished[saved["members"]]
                members = saved["members"][taken]
                for number, array in enumerate(self.arrays):
                    array[members] = saved[str(number)][taken]
                finished[members] = saved["finished"][taken]

    def save(self, members: np.ndarray, finished: np.ndarray) -> None:
        start = time.monotonic()
        rows = {str(number): array[members] for number, array in enumerate(self.arrays)}
        rows |= {"members": members, "finished": finished[members]}
        archive.write(self.path, _KIND, _VERSION, {"fingerprint": self.digest}, rows)
        # However large the results, saving takes about a twentieth of the time at most.
        self.next_save = start + max(SECONDS_BETWEEN_SAVES, 20 * (time.monotonic() - start))

    def due(self) -> bool:
        return time.monotonic() >= self.next_save
