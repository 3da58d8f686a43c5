"""Sharing a job between the processes of `jax.distributed`: of n, process p takes members p, p + n, and so on."""

import jax
import numpy as np

from nsim_jax.errors import NsimError


def position() -> tuple[int, int]:
    """This process's number, and how many there are."""
    return jax.process_index(), jax.process_count()


def exchange(arrays: list[np.ndarray], digest: str) -> None:
    raise NsimError("x")
