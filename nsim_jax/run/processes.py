"""Sharing a job between the processes of `jax.distributed`: of n, process p takes members p, p + n, ...

Results travel through the coordinator's store. A collective operation would open more ports on CPUs, and
expects all processes to arrive at about the same time, which searches of unequal length do not.
"""

import itertools

import jax
import numpy as np

from nsim_jax.errors import NsimError

_WAIT_MILLISECONDS = 20 * 24 * 3600 * 1000  # The coordinator's heartbeat notices a process that has died.
_rounds = itertools.count()


def position() -> tuple[int, int]:
    """This process's number, and how many there are."""
    return jax.process_index(), jax.process_count()


def check_same_job(digest: str) -> None:
    if len(set(_gather(digest.encode()))) > 1:
        raise NsimError(
            "The processes were given different work. Start each with the same command and data, on machines "
            "of one kind with the same releases of nsim_jax and JAX."
        )


def exchange(arrays: list[np.ndarray]) -> None:
    """Fill in the other processes' rows of each array."""
    process, count = position()
    for sender, message in enumerate(_gather(b"".join(array[process::count].tobytes() for array in arrays))):
        offset = 0
        for array in arrays:
            rows = array[sender::count]
            rows[...] = np.frombuffer(message[offset : offset + rows.nbytes], array.dtype).reshape(rows.shape)
            offset += rows.nbytes


def _gather(message: bytes) -> list[bytes]:
    """Every process's message, once all have sent theirs."""
    from jax._src.distributed import global_state  # JAX has no public name for its store.

    store, (process, count), now = global_state.client, position(), next(_rounds)
    if store is None:
        raise NsimError("JAX runs on several hosts here. Call jax.distributed.initialize() first, in each process.")
    store.key_value_set_bytes(f"nsim_jax/{now}/{process}", b"." + message)
    keys = (f"nsim_jax/{now}/{sender}" for sender in range(count))
    messages = [store.blocking_key_value_get_bytes(key, _WAIT_MILLISECONDS)[1:] for key in keys]
    if now > 0:  # All have sent this round, so all have read the last.
        store.key_value_delete(f"nsim_jax/{now - 1}/{process}")
    return messages
