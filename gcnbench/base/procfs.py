"""Processes and memory, from Linux's /proc where there is one and from psutil elsewhere."""

import ctypes
import os
from contextlib import suppress
from pathlib import Path

HAS_PROC = Path("/proc/self/clear_refs").exists()


def status_bytes(field: str, pid: int | str = "self") -> int:
    """A `Vm…` line of the process's status; 0 once it has ended."""
    return _field(_read(f"/proc/{pid}/status"), field)


def release_freed_memory() -> None:
    """glibc keeps freed arrays of up to 32 MiB for later ones, and they count as resident."""
    with suppress(OSError, AttributeError, TypeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)


def host_memory() -> tuple[int, int]:
    """In all, and available. A container's limits do not show here."""
    if info := _read("/proc/meminfo"):
        return _field(info, "MemTotal"), _field(info, "MemAvailable")
    import psutil

    return psutil.virtual_memory().total, psutil.virtual_memory().available


def is_running(pid: int) -> bool:
    if HAS_PROC:
        return Path(f"/proc/{pid}").exists()
    import psutil

    return psutil.pid_exists(pid)


def oom_kills() -> int:
    """How many processes Linux has killed for lack of memory, in a container or outside."""
    count = _read("/proc/vmstat").partition(b"\noom_kill ")[2].split(maxsplit=1)
    return int(count[0]) if count else 0


def _read(file: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError:
        return b""


def _field(text: bytes, field: str) -> int:
    found = (b"\n" + text).partition(f"\n{field}:".encode())[2]
    return int(found.split(maxsplit=1)[0]) * 1024 if found else 0


def resident_bytes(pid: int) -> int:
    if HAS_PROC:
        return status_bytes("VmRSS", pid)
    import psutil

    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.Error:
        return 0


def reserved_bytes(pid: int) -> tuple[int, int]:
    """The private memory that `ulimit -d` counts, and the part of it that was never touched."""
    status = _read(f"/proc/{pid}/status")
    reserved = _field(status, "VmData")
    return reserved, reserved - _field(status, "RssAnon") - _field(status, "VmSwap")


def private_bytes(pid: int) -> int:
    """Resident, and shared with no other process."""
    if HAS_PROC:
        rollup = _read(f"/proc/{pid}/smaps_rollup")
        return _field(rollup, "Private_Dirty") + _field(rollup, "Private_Clean")
    import psutil

    try:
        return psutil.Process(pid).memory_full_info().uss
    except psutil.Error:
        return 0


class Descendants:
    """The processes that one has started, and theirs. It leads a session of its own."""

    def __init__(self, root: int) -> None:
        self.root = root
        self._seen: set[int] = set()
        self._found: set[int] = set()

    def find(self) -> set[int]:
        if not HAS_PROC:
            import psutil

            try:
                return {child.pid for child in psutil.Process(self.root).children(recursive=True)}
            except psutil.Error:
                return set()
        running = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        self._found &= running
        for pid in sorted(running - self._seen - {self.root}):  # each is read only once
            stat = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
            if stat and {int(stat[1]), int(stat[3])} & {self.root, *self._found}:  # parent, session
                self._found.add(pid)
        self._seen = running
        return set(self._found)


def ulimits() -> dict[str, int]:
    """`ulimit -d` and `ulimit -v` where they are set, by the status line that each one bounds."""
    if not HAS_PROC:
        return {}
    import resource

    kinds = {"VmData": resource.RLIMIT_DATA, "VmSize": resource.RLIMIT_AS}
    soft = {field: resource.getrlimit(kind)[0] for field, kind in kinds.items()}
    return {field: limit for field, limit in soft.items() if limit != resource.RLIM_INFINITY}
