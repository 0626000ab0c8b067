"""The memory that is available to this process, within the limits of its container or job."""

import math
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

#: Smaller allocations are not checked, which avoids importing psutil and reading the cgroups.
MIN_CHECKED_BYTES = 64e6

#: The fraction of the available memory that one allocation may use. The rest is a safety margin.
MAX_MEMORY_FRACTION = 0.8

_BYTES_PER_GB = 1e9


class _CgroupFiles(NamedTuple):
    limit: str
    usage: str
    page_cache_keys: tuple[str, str]  #: in memory.stat


_FILES_BY_FILESYSTEM = {
    "cgroup": _CgroupFiles(
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
    "cgroup2": _CgroupFiles("memory.max", "memory.current", ("active_file", "inactive_file")),
}


def get_available_bytes(proc_directory: Path = Path("/proc/self")) -> float:
    """Return the minimum available memory of the machine, its cgroups and ``MEM_LIMIT``."""
    import psutil  # only a large job needs it, so it is not loaded with swarmlib

    byte_counts = [float(psutil.virtual_memory().available)]
    if limit := os.environ.get("MEM_LIMIT"):  # Binder and JupyterHub set it to a user's quota
        byte_counts.append(float(limit) - psutil.Process().memory_info().rss)
    with suppress(OSError):  # only Linux has cgroups
        byte_counts += [_read_cgroup_headroom(*cgroup) for cgroup in _find_cgroups(proc_directory)]
    return max(min(byte_counts), 0)


def _find_cgroups(proc_directory: Path) -> list[tuple[Path, _CgroupFiles]]:
    """Return the process's memory cgroup and its ancestors: SLURM limits the job, not the task."""
    cgroup_text = os.fsdecode((proc_directory / "cgroup").read_bytes())
    mount_text = os.fsdecode((proc_directory / "mountinfo").read_bytes())
    return _parse_cgroups(cgroup_text, mount_text)


@lru_cache(maxsize=1)
def _parse_cgroups(cgroup_text: str, mount_text: str) -> list[tuple[Path, _CgroupFiles]]:
    cgroup_paths = {}
    for line in cgroup_text.splitlines():
        _, controllers, path_text = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            cgroup_paths["cgroup" if controllers else "cgroup2"] = Path(path_text)
    cgroups = []
    for line in mount_text.splitlines():
        mount_fields, _, filesystem_fields = line.partition(" - ")
        filesystem = filesystem_fields.partition(" ")[0]
        if filesystem not in cgroup_paths:
            continue
        # A container mounts only its own subtree, which starts at mount_root.
        mount_root, mount_point = mount_fields.split()[3:5]
        for path in (cgroup_paths[filesystem], *cgroup_paths[filesystem].parents):
            if path.is_relative_to(mount_root):
                directory = Path(mount_point, path.relative_to(mount_root))
                cgroups.append((directory, _FILES_BY_FILESYSTEM[filesystem]))
    return cgroups


def _read_cgroup_headroom(directory: Path, files: _CgroupFiles) -> float:
    try:
        limit = int((directory / files.limit).read_bytes())
        usage = int((directory / files.usage).read_bytes())
    except OSError, ValueError:  # no memory controller here, or the limit is "max"
        return math.inf
    # The usage includes the page cache, which the kernel reclaims before it kills a process.
    with suppress(OSError):
        statistics = (directory / "memory.stat").read_text("ascii").splitlines()
        usage -= sum(
            int(value) for key, value in map(str.split, statistics) if key in files.page_cache_keys
        )
    return limit - usage


def require_memory(byte_count: float, operation: str, remedy: str) -> None:
    """Raise MemoryError if `byte_count` exceeds MAX_MEMORY_FRACTION of the available memory.

    The message starts with `operation` and ends with `remedy`.
    """
    if byte_count < MIN_CHECKED_BYTES:
        return
    available_bytes = get_available_bytes()
    if byte_count > MAX_MEMORY_FRACTION * available_bytes:
        raise MemoryError(
            f"{operation} needs {byte_count / _BYTES_PER_GB:,.1f} GB of memory, and "
            f"{available_bytes / _BYTES_PER_GB:,.1f} GB is free. {remedy}"
        )
