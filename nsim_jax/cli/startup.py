"""Process-wide JAX settings, which only the command line may choose."""

import atexit
import gc
import os
import sys

import platformdirs

from nsim_jax.errors import NsimError


def start_jax() -> None:
    """Keep compiled programs between runs, and join the other processes if any. Call before JAX computes."""
    # Imports and tracing make millions of objects that live on, which the collector would scan again and again.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    _keep_compiled_programs()
    if coordinator := os.environ.get("NSIM_COORDINATOR"):
        _join(coordinator)


def _keep_compiled_programs() -> None:
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder = platformdirs.user_cache_path("nsim_jax") / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return
    # Whoever can write to this cache can run code as the user.
    if os.name == "posix" and (folder.stat().st_uid != os.getuid() or folder.stat().st_mode & 0o022):
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def _launch_number(name: str, slurm_name: str) -> int:
    text = os.environ.get(name, os.environ.get(slurm_name, ""))
    if not text.isdecimal():
        raise NsimError(f"NSIM_COORDINATOR is set, so set {name} to a whole number too, or launch with srun.")
    return int(text)


def _join(coordinator: str) -> None:
    import jax

    count = _launch_number("NSIM_PROCESSES", "SLURM_NTASKS")
    process = _launch_number("NSIM_PROCESS", "SLURM_PROCID")
    host, _, port = coordinator.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise NsimError(f"NSIM_COORDINATOR is {coordinator!r}; give the first process's HOST:PORT.")
    if process >= count:
        raise NsimError(f"NSIM_PROCESS is {process}; with {count} processes it runs from 0 to {count - 1}.")
    if jax.distributed.is_initialized():
        return
    # No collective operation runs, so JAX need not listen for any; and SIGTERM should end a run as usual.
    jax.config.update("jax_cpu_collectives_implementation", None)
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        coordinator,
        count,
        process,
        cluster_detection_method="deactivate",
        # JAX would listen on every interface.
        coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", coordinator),
    )
    if process > 0:  # Every process has the same results; the first prints them.
        sys.stdout = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
