"""A process's memory, from Linux's /proc where there is one and from psutil elsewhere."""

from pathlib import Path

HAS_PROC = Path("/proc/self/clear_refs").exists()


def status_bytes(field: str, pid: int | str = "self") -> int:
    """A `Vm…` line of the process's status; 0 once it has ended."""
    try:
        text = Path(f"/proc/{pid}/status").read_bytes()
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
