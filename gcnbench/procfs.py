"""Processes and memory, from Linux's /proc where there is one and from psutil elsewhere."""

from pathlib import Path

HAS_PROC = Path("/proc/self/clear_refs").exists()


def status_bytes(field: str, pid: int | str = "self") -> int:
    """A `Vm…` line of the process's status; 0 once it has ended."""
    return _bytes_in(f"/proc/{pid}/status", field)


def host_memory() -> tuple[int, int]:
    """In all, and available. A container's limits do not show here."""
    if total := _bytes_in("/proc/meminfo", "MemTotal"):
        return total, _bytes_in("/proc/meminfo", "MemAvailable")
    import psutil

    return psutil.virtual_memory().total, psutil.virtual_memory().available


def is_running(pid: int) -> bool:
    if HAS_PROC:
        return Path(f"/proc/{pid}").exists()
    import psutil

    return psutil.pid_exists(pid)


def _bytes_in(file: str, field: str) -> int:
    try:
        text = b"\n" + Path(file).read_bytes()
    except OSError:
        return 0
    found = text.partition(f"\n{field}:".encode())[2]
    return int(found.split(maxsplit=1)[0]) * 1024 if found else 0


def resident_bytes(pid: int) -> int:
    if HAS_PROC:
        return status_bytes("VmRSS", pid)
    import psutil

    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.Error:
        return 0
