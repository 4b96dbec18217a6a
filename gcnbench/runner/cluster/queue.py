"""What the dispatcher needs of a place that runs jobs."""

import importlib.util
from collections.abc import Callable, Sequence, Set
from datetime import datetime
from pathlib import Path
from typing import Protocol

from gcnbench.errors import UsageError
from gcnbench.runner.cluster.job import Task
from gcnbench.runner.cluster.launcher import Launcher
from gcnbench.runner.cluster.mailbox import JOBS, Ticket


class Queue(Protocol):
    def next_batch(self, waiting: Sequence[Task], active: Sequence[Ticket]) -> list[Task]:
        """The tasks to submit together now, if any."""

    def submit(self, batch: Sequence[Task]) -> list[Ticket]:
        """Tickets for as many of the first tasks as there is room for, which may be none.
        Raises UsageError if the batch is refused for another reason."""

    def ended(self, tickets: Sequence[Ticket], delivered: Set[str]) -> dict[str, str]:
        """The ids of the jobs that are over, each with its last state or, if unknown, "".
        `delivered` are the ids of those whose result file can be seen."""

    def cancel(self, tickets: Sequence[Ticket]) -> None: ...


def open_queue(launcher: Launcher, out: Path, warn: Callable[[str], None]) -> Queue:
    """Writes nothing yet, so a refusal leaves no folder behind."""
    if not importlib.util.find_spec("submitit"):
        raise UsageError(
            f"hydra/launcher=submitit_{launcher.cluster} needs submitit, from the extra `slurm`. "
            'Run: pip install "gcnbench[slurm]"'
        )
    from gcnbench.runner.cluster.local import LocalQueue
    from gcnbench.runner.cluster.slurm import SlurmQueue

    # A folder for each run, since job ids come round again and logs are appended to.
    folder = launcher.folder or out / JOBS / f"submitit-{datetime.now():%Y%m%d-%H%M%S}"
    return SlurmQueue(launcher, folder, warn) if launcher.remote else LocalQueue(launcher, folder)
