"""What `threads=auto` means. It is part of a case's id, so a sweep has to keep the meaning that
it began with when it moves between this machine and a cluster."""

from contextlib import suppress
from pathlib import Path

from gcnbench.base.atomic import write_whole
from gcnbench.base.resources import usable_cores
from gcnbench.harness.config.job_requests import Launcher
from gcnbench.harness.runner.cluster.job_directory import RECORD, JobDirectory
from gcnbench.results.store import RESULTS

FILE = ".auto_threads"


def auto_threads(launcher: Launcher | None) -> tuple[int, list[str]]:
    """The number for a new sweep, and notes for the user."""
    if launcher and launcher.cpus_per_task:
        return launcher.cpus_per_task, []
    if launcher and launcher.remote:  # the login node's cores say nothing of the other nodes'
        return 1, ["threads=auto is 1; set hydra.launcher.cpus_per_task for more."]
    return usable_cores(), []


def record_auto_threads(out: Path, threads: int) -> None:
    write_whole(out / FILE, f"{threads}\n".encode())


def recorded_auto_threads(out: Path, launcher: Launcher | None) -> int | None:
    """The number that `out` was begun with, if jobs have or will have a part in it."""
    jobs = JobDirectory(out)
    with suppress(OSError, ValueError):
        begun = (out / RESULTS).exists() or jobs.names(RECORD)
        if begun and (launcher or jobs.folder.is_dir()):
            return int((out / FILE).read_text())
    return None
