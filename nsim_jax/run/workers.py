"""Threads that keep every local core or accelerator busy."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

import jax

Device = Any


def local_devices() -> list[Device]:
    """This process's devices, or the one that the caller chose with `jax.default_device`."""
    chosen = jax.default_device.value
    if chosen is None or isinstance(chosen, str):
        return jax.local_devices(backend=chosen)
    return [chosen]


def on_cpu() -> bool:
    return local_devices()[0].platform == "cpu"


def worker_devices(limit: int | None = None) -> list[Device]:
    """The device of each worker: one worker for each accelerator, or for each core."""
    devices = local_devices()
    count = len(devices)
    if on_cpu():
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        count = max(count, cores or 1)
    return [devices[worker % len(devices)] for worker in range(min(count, limit or count))]


def run_workers(work: Callable[[Device], bool], devices: Sequence[Device]) -> None:
    """Call `work(device)` over and over in a thread for each device, until it returns False there.

    After an error or Ctrl-C the calls in flight end, no more begin, and the exception goes to the caller.
    """
    x64, stop = jax.enable_x64.value, threading.Event()

    def loop(device: Device) -> None:
        with jax.enable_x64(x64):
            while not stop.is_set() and work(device):
                pass

    if len(devices) == 1:
        return loop(devices[0])
    with ThreadPoolExecutor(len(devices), "nsim") as pool:
        try:
            running = {pool.submit(loop, device) for device in devices}
            while running:
                # Waking now and then lets this thread see a Ctrl-C that the system gave to another.
                ended, running = wait(running, 0.1, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
        finally:
            stop.set()


def batch_size_for(members: int, member_bytes: int, cache_bytes: int = 400_000) -> int:
    """How many members to vmap at once.

    A CPU takes as many as stay in `cache_bytes`. An accelerator takes its whole share, as far as a quarter of its
    memory allows.
    """
    if on_cpu():
        return max(1, min(64, cache_bytes // member_bytes))
    devices = local_devices()
    memory = (devices[0].memory_stats() or {}).get("bytes_limit", 2**32)
    share = -(-members // (len(devices) * jax.process_count()))
    return max(1, min(share, memory // 4 // member_bytes))
