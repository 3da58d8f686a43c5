"""Timing calls and whole processes."""

import os
import subprocess
import sys
import time
from pathlib import Path


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def first_and_warm(work, budget=1.0, most=50):
    """The first call, and the median of those that then fit in `budget` seconds, at least one."""
    first, later = seconds(work), []
    while sum(later) < budget and len(later) < most:
        later.append(seconds(work))
    return first, sorted(later)[len(later) // 2]


def process(arguments, folder):
    """Seconds and peak GiB of `python ARGUMENTS`, whose caches lie in `folder`, and its output in `log` there."""
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache"), "PYTHONPATH": str(Path(__file__).parents[2])}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    start = time.perf_counter()
    with open(folder / "log", "w") as log:
        child = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError((folder / "log").read_text())
    return time.perf_counter() - start, usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def nsim_command(line, folder):
    return process(["-m", "nsim_jax", *line.split()], folder)
