"""The cores and memory available to this process, including the cgroup limits of containers and job schedulers."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from ._errors import InputError

CGROUP_MEMBERSHIP, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def get_thread_count() -> int:
    """Return the number of cores that this process may use. Job launchers set its share in OMP_NUM_THREADS."""
    core_count = min(os.process_cpu_count() or 1, _get_cpu_quota())
    share = os.environ.get("OMP_NUM_THREADS", "")
    return int(min(core_count, max(int(share), 1)) if share.isdecimal() else core_count)


@cache
def get_memory_limit() -> int:
    """Return the physical memory in bytes, or the lowest cgroup limit if that is less."""
    limits = [limit for (limit,) in _read_cgroup_limits("memory", ["memory.max"], ["memory.limit_in_bytes"])]
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *limits])


def check_memory(description: str, byte_count: float, alternative: str) -> None:
    """Raise ValueError if a result of `byte_count` bytes would exceed half of the memory limit."""
    if byte_count > (limit := get_memory_limit()) / 2:
        raise InputError(
            f"{description} would take {byte_count / 1e9:,.1f} GB, over half of the {limit / 1e9:,.1f} GB of memory "
            f"available to this process. {alternative}"
        )


@cache
def _get_cpu_quota() -> float:
    quotas = _read_cgroup_limits("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return min((math.ceil(quota / period) for quota, period in quotas), default=math.inf)


def _read_cgroup_limits(controller: str, v2_files: list[str], v1_files: list[str]) -> Iterator[list[int]]:
    """Yield the integers in these files for the process's cgroup and each ancestor that sets a limit."""
    for line in CGROUP_MEMBERSHIP.read_text().splitlines() if CGROUP_MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        mount, files = (CGROUP_ROOT / controller, v1_files) if controllers else (CGROUP_ROOT, v2_files)
        group = Path(path.lstrip("/"))
        for directory in (group, *group.parents):
            # A container mounts only part of the hierarchy. No limit is written as "max" in v2 and as -1 in v1.
            with suppress(OSError):
                fields = " ".join((mount / directory / name).read_text() for name in files).split()
                if all(map(str.isdecimal, fields)):
                    yield list(map(int, fields))


def map_in_threads[T, R](function: Callable[[T], R], items: Sequence[T], thread_count: int) -> list[R]:
    """Apply `function` to each item, in new threads only if more than one would be used."""
    if min(thread_count, len(items)) <= 1:
        return [*map(function, items)]
    with ThreadPoolExecutor(thread_count) as pool:
        return [*pool.map(function, items)]
