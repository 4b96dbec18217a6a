"""Have Linux refuse a child's allocation far past its limit, before it can squeeze the machine.

The kernel caps what is reserved, while a limit is on what is touched. Libraries reserve much that
they never touch, and hang or abort if it is refused. So the cap moves up by whatever is untouched.
"""

import sys
from contextlib import suppress

from gcnbench.base import procfs

HEADROOM = 64 * 2**20
# What a thread may reserve between two looks: its stack, and OpenBLAS's buffer of up to 128 MiB.
PER_THREAD = 160 * 2**20


class AllocationCap:
    """Takes hold when it is made. A `ulimit -d` that is lower stays in force."""

    def __init__(self, pid: int, limit: int, threads: int) -> None:
        self.pid, self.ulimit = pid, _data_limit(pid)
        reserved, self.untouched = procfs.reserved_bytes(pid)
        self.least = reserved + int(1.1 * limit) + HEADROOM + threads * PER_THREAD
        self.follow()

    def follow(self) -> None:
        if self.ulimit:
            soft, hard = self.ulimit
            cap = self.least + max(0, procfs.reserved_bytes(self.pid)[1] - self.untouched)
            _data_limit(self.pid, (cap if soft < 0 else min(cap, soft), hard))  # -1 is unlimited

    def lift(self) -> None:
        if self.ulimit:
            _data_limit(self.pid, self.ulimit)


def _data_limit(pid: int, *new: tuple[int, int]) -> tuple[int, int] | None:
    if sys.platform == "linux":
        import resource

        with suppress(OSError):  # it has ended
            return resource.prlimit(pid, resource.RLIMIT_DATA, *new)
    return None
