"""The memory that a child takes, with that of the processes which it starts."""

import time

from gcnbench.base import procfs

SEARCH_SECONDS = 0.05  # between looks for new processes, which cost more than a reading


class Usage:
    def __init__(self, pid: int) -> None:
        self.family, self.worker = procfs.Descendants(pid), pid
        self.others: set[int] = set()
        self.launchers: set[int] = set()
        self.baseline: int | None = None
        self.latest = 0  # above the baseline, once there is one
        self.peak_with_others = 0  # the worker knows its own peak, and better
        self._searched = 0.0

    def follow(self, worker: int) -> None:
        """The interpreter may run behind a launcher, as it does in a venv on Windows."""
        if worker in (found := self.family.find()):
            self.worker, self.launchers = worker, found

    def start(self, own_baseline: int) -> None:
        self._search()
        self.baseline = own_baseline + self._of_others()
        self.latest = self.peak_with_others = 0

    def _of_others(self) -> int:
        """Without the pages that they share with the worker, which it counts already."""
        return sum(map(procfs.private_bytes, self.others))

    def _search(self) -> None:
        self.others, self._searched = self.family.find() - self.launchers, time.monotonic()

    def sample(self, waiting: bool = False) -> int:
        """Until it execs, a new process shows the worker's pages as its own. So it counts only
        from the next sample on, unless the worker is `waiting` for us."""
        if waiting:
            self._search()
        if own := procfs.resident_bytes(self.worker):
            others = self._of_others()
            self.latest = own + others - (self.baseline or 0)
            if others:
                self.peak_with_others = max(self.peak_with_others, self.latest)
        if time.monotonic() > self._searched + SEARCH_SECONDS:
            self._search()
        return self.latest
