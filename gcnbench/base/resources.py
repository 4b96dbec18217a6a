"""The memory and cores that this process may really use. A container's limits count."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from gcnbench.base.procfs import host_memory, ulimits

ROOT = Path("/")
USABLE_SHARE = 0.9  # of the free memory; the rest keeps the machine responsive
WORKER_BASELINE = 384 * 2**20  # an interpreter with torch loaded, which limits do not count
JOB_MEMORY = "GCNBENCH_JOB_MEMORY"  # set in a job: its share of the node, in bytes


def _cgroups(controller: str, root: Path) -> Iterator[Path]:
    """Our cgroup folders, v1 and v2, and their ancestors: the tightest limit may be on any."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        mount = root / "sys/fs/cgroup" / (controller if controllers else "")
        inner = Path(path.lstrip("/"))
        yield from (mount / folder for folder in (inner, *inner.parents))


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _memory_limits(root: Path) -> Iterator[tuple[int, int]]:
    """(limit, in use) for each cgroup with a limit. The page cache gives way, so it is not use."""
    versions = (
        ("memory.max", "memory.current", ""),
        ("memory.high", "memory.current", ""),  # past it, a process is slowed to a crawl
        ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    )
    for folder in _cgroups("memory", root):
        for limit_file, usage_file, prefix in versions:
            if (limit := _read(folder / limit_file)).isdigit():
                stats = dict(line.split() for line in _read(folder / "memory.stat").splitlines())
                cache = sum(int(stats.get(f"{prefix}{k}_file", 0)) for k in ("active", "inactive"))
                yield int(limit), max(0, int(_read(folder / usage_file) or 0) - cache)


def total_memory(root: Path = ROOT) -> int:
    return min([host_memory()[0], *(limit for limit, _ in _memory_limits(root))])


def available_memory(root: Path = ROOT) -> int:
    """What one more process can take."""
    free = [host_memory()[1], *(cap - used for cap, used in _memory_limits(root))]
    free += [int(os.environ[JOB_MEMORY])] if JOB_MEMORY in os.environ else []
    return max(0, int(USABLE_SHARE * min(free)))


def ulimit() -> int | None:
    return min(ulimits().values(), default=None)


def memory_room(root: Path = ROOT) -> int:
    """What one more worker can take above its baseline."""
    available = min(available_memory(root), ulimit() or sys.maxsize)
    return max(available - WORKER_BASELINE, available // 4)


def memory_limit(asked: int | None, ranks: int = 1, room: int | None = None) -> int:
    """`limits.memory` as it is enforced on each of this machine's ranks: together they fit."""
    room = memory_room() if room is None else room
    each = max(room - (ranks - 1) * WORKER_BASELINE, room // 4) // ranks
    return each if asked is None else min(asked, each)


def usable_cores(root: Path = ROOT) -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    cores = [len(affinity(0)) if affinity else os.cpu_count() or 1]
    for folder in _cgroups("cpu", root):
        v1 = [_read(folder / "cpu.cfs_quota_us"), _read(folder / "cpu.cfs_period_us")]
        quota, period = _read(folder / "cpu.max").split() or v1
        if quota.isdigit() and period.isdigit():
            cores.append(max(1, math.floor(int(quota) / int(period))))
    return min(cores)
