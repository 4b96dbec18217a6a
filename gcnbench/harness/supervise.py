"""Run one job in a child, hold it to its limits, and say how it ended."""

import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gcnbench import procfs
from gcnbench.errors import means_out_of_memory, one_line
from gcnbench.harness.child import Child
from gcnbench.harness.resources import available_memory
from gcnbench.units import format_bytes

POLL_SECONDS = 0.02
SIGKILL = 9


@dataclass(frozen=True)
class Job:
    name: str  # a function of gcnbench.worker.jobs, or module:function
    request: dict[str, Any]
    seconds: float
    limit: int | None = None  # above the baseline, once the child has reported one
    python: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)


def supervise(job: Job, on_phase: Callable[[str], None] = lambda _: None) -> dict[str, Any]:
    """All that the child reported, with a `status`, and its output as `output`."""
    fields: dict[str, Any] = {}
    deadline, kills, room = time.monotonic() + job.seconds, _kernel_kills(), available_memory()
    target = job.name if ":" in job.name else f"gcnbench.worker.jobs:{job.name}"
    with Child(target, job.python, job.env) as child:
        child.send(job.request)
        while "status" not in fields:
            try:
                message = child.receive(POLL_SECONDS)
            except TimeoutError:
                fields |= _over_limit(child, job, fields.get("baseline_cpu_bytes"), room)
            else:
                fields |= _death(child, kills) if message is None else message
                if message and message.get("phase"):
                    on_phase(message["phase"])
                child.send("go on")
            if "status" not in fields and time.monotonic() > deadline:
                error = f"still running after limits.seconds={job.seconds:g}"
                fields |= {"status": "timeout", "error": error}
        child.stop()
        return {**fields, "output": child.log()}


def _over_limit(child: Child, job: Job, baseline: int | None, room: int) -> dict[str, Any]:
    used, limit, what = procfs.resident_bytes(child.process.pid), room, "available"
    if baseline is not None and job.limit is not None:
        used, limit, what = used - baseline, job.limit, "allowed"
    if used <= limit:
        return {}
    error = f"stopped at {format_bytes(used)}, over the {format_bytes(limit)} {what}"
    return {"status": "oom", "error": error}


def _death(child: Child, earlier_kills: int) -> dict[str, Any]:
    with suppress(subprocess.TimeoutExpired):
        child.process.wait(5)
    child.stop()
    code = child.process.returncode
    if code == -SIGKILL and _kernel_kills() > earlier_kills:
        return {"status": "oom", "error": "killed by the kernel's out-of-memory killer"}
    # The fault handler appends stack frames, which say nothing of the cause.
    lines = child.log().partition("Fatal Python error")[0].strip().splitlines()
    last_words = one_line(" ".join(lines[-2:]))
    if code != -signal.SIGSEGV and means_out_of_memory(last_words):
        return {"status": "oom", "error": last_words}
    how = f"was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else ""
    error = f"the process {how or f'exited with status {code}'}: {lines[-1] if lines else ''}"
    return {"status": "crashed", "error": one_line(error)}


def _kernel_kills() -> int:
    """How many processes Linux has killed for lack of memory, in a container or outside."""
    try:
        return int(Path("/proc/vmstat").read_text().partition("\noom_kill ")[2].split()[0])
    except (OSError, IndexError):
        return 0
