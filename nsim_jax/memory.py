"""Refusing a job that cannot fit, before any of its memory is taken."""

import sys
from pathlib import Path

from nsim_jax.errors import TooLargeError

# Below this the look-up would take longer than the job.
_ALWAYS_AT_HAND = 128 * 2**20
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
# By controller (version 2 names none): the limit, the use, and the part of the use that is idle cache.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def require_memory(bytes_needed: float, what: str, remedy: str) -> None:
    """Raise TooLargeError: "`what` needs about 9.0 GiB of memory and 3.0 GiB is at hand. `remedy`"."""
    if bytes_needed > _ALWAYS_AT_HAND and bytes_needed > (at_hand := memory_at_hand()):
        raise TooLargeError(
            f"{what} needs about {bytes_needed / 2**30:,.1f} GiB of memory and "
            f"{at_hand / 2**30:,.1f} GiB is at hand. {remedy}"
        )


def memory_at_hand() -> int:
    """The bytes this process may still take, under the machine's, its container's and its own limits."""
    import psutil

    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        import resource

        room += _cgroup_room()
        limit = resource.getrlimit(resource.RLIMIT_AS)[0]
        if limit != resource.RLIM_INFINITY:
            room.append(limit - psutil.Process().memory_info().vms)
    return max(min(room), 0)


def _cgroup_room() -> list[int]:
    room = []
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit, use, cache = _CGROUP_FILES[controller]
        own = Path(group.lstrip("/"))
        # Slurm and systemd set the limit on a parent group.
        for folder in (_CGROUP_ROOT / controller / part for part in (own, *own.parents)):
            try:
                free = int((folder / limit).read_text()) - int((folder / use).read_text())
                stats = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
            except (OSError, ValueError):  # No such group here, or the limit is "max".
                continue
            room.append(free + int(stats.get(cache, 0)))
    return room
