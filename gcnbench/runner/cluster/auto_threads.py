"""What `threads=auto` means. It is part of a case's id, so a sweep has to keep the meaning that
it began with when it moves between this machine and a cluster."""

from contextlib import suppress
from pathlib import Path

from gcnbench.atomic import write_whole
from gcnbench.results.store import RESULTS
from gcnbench.runner.cluster.launcher import Launcher
from gcnbench.runner.cluster.mailbox import TICKET, Mailbox
from gcnbench.runner.resources import usable_cores

RECORD = ".auto_threads"


def auto_threads(launcher: Launcher | None, out: Path | None) -> tuple[int, list[str]]:
    """The number, and notes for the user."""
    if launcher and launcher.cores:
        threads, notes = launcher.cores, []
    elif launcher and launcher.remote:  # the login node's cores say nothing of the other nodes'
        threads, notes = 1, ["threads=auto is 1; set hydra.launcher.cpus_per_task for more."]
    else:
        threads, notes = usable_cores(), []
    earlier = _recorded(out, launcher) if out else None
    if earlier and earlier != threads:
        return earlier, [f"threads=auto stays {earlier}, as when {out} was begun."]
    return threads, notes


def record_auto_threads(out: Path, threads: int) -> None:
    write_whole(out / RECORD, f"{threads}\n".encode())


def _recorded(out: Path, launcher: Launcher | None) -> int | None:
    mailbox = Mailbox(out)
    with suppress(OSError, ValueError):
        begun = (out / RESULTS).exists() or mailbox.names(TICKET)
        if begun and (launcher or mailbox.folder.is_dir()):
            return int((out / RECORD).read_text())
    return None
