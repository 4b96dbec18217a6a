"""Run jobs in children, hold them to their limits, and say how they ended."""

import math
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gcnbench.child import Child
from gcnbench.errors import means_out_of_memory, one_line
from gcnbench.runner.resources import available_memory
from gcnbench.runner.usage import Usage
from gcnbench.units import format_bytes

POLL_SECONDS = 0.02
GRACE_SECONDS = 2  # for a failure's cause to show, once another child has felt its effect
LONGEST_POLL = 0.5
SIGKILL, KERNEL_KILL = 9, "killed by the kernel's out-of-memory killer"
_PEAKS = "peak_cpu_bytes", "peak_gpu_bytes", "reserved_gpu_bytes"
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)

# NVIDIA's containers turn TF32 on. The first reaches all of its libraries, under any framework.
FULL_FLOAT32 = {"NVIDIA_TF32_OVERRIDE": "0", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "0"}

OnPhase = Callable[[str], None]


@dataclass(frozen=True)
class Job:
    name: str  # a function of gcnbench.worker.jobs, or module:function
    request: dict[str, Any]
    seconds: float
    limit: int | None = None  # above the baseline, once the child has reported one
    python: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)


def engine_environment(threads: int, own: Mapping[str, str]) -> dict[str, str]:
    return {**dict.fromkeys(THREAD_VARIABLES, str(threads)), **FULL_FLOAT32, **own}


def supervise(job: Job, on_phase: OnPhase = lambda _: None) -> dict[str, Any]:
    """All that the child reported, with a `status`, and its output as `output`."""
    with supervise_together([job], on_phase) as outcomes:
        return outcomes[0]


@contextmanager
def supervise_together(
    jobs: list[Job], on_phase: OnPhase, called_off: Callable[[], bool] = lambda: False
) -> Iterator[list[dict[str, Any]]]:
    """Run jobs that need each other until all are done or one fails, and give their outcomes.

    Those that were cut short have no `status`. The children are ended on leaving.
    """
    with ExitStack() as stack:
        watches = [_Watch(job, stack) for job in jobs]
        running, give_up = watches, math.inf
        while running and time.monotonic() < give_up and not called_off():
            for watch in running:
                shown = on_phase if watch is watches[0] else lambda _: None
                watch.poll(POLL_SECONDS / len(running), shown)
                if watch.fields.get("status", "ok") != "ok":
                    grace = GRACE_SECONDS if watch.fields.get("bystander") else 0
                    give_up = min(give_up, time.monotonic() + grace)
            running = [watch for watch in running if "status" not in watch.fields]
        yield [watch.outcome() for watch in watches]


class _Watch:
    def __init__(self, job: Job, stack: ExitStack) -> None:
        self.job, self.kills, self.room = job, _kernel_kills(), available_memory()
        self.fields: dict[str, Any] = {}
        self.limit: int | None = None  # the job's own, while the child is measuring
        self.elapsed, self.polled, self.paused = 0.0, time.monotonic(), False
        target = job.name if ":" in job.name else f"gcnbench.worker.jobs:{job.name}"
        self.child = stack.enter_context(Child(target, job.python, job.env))
        self.usage = Usage(self.child.process.pid)
        self.child.send(job.request)

    def poll(self, seconds: float, on_phase: OnPhase) -> None:
        try:
            message = self.child.receive(seconds)
        except TimeoutError:
            self._hold_to_limit(self.usage.sample())
        else:
            self._take(message, on_phase)
        self._hold_to_time()

    def _take(self, message: dict[str, Any] | None, on_phase: OnPhase) -> None:
        fields, usage = self.fields, self.usage
        if message is None:
            fields |= _death(self.child, self.kills)
            if fields["error"] == KERNEL_KILL and self.limit:  # there was less than it was promised
                fields["limit_bytes"] = min(self.limit, max(usage.latest, 0))
            return
        if "pid" in message:
            usage.follow(message.pop("pid"))
        if "baseline_cpu_bytes" in message:
            usage.start(message["baseline_cpu_bytes"])
            self.limit = self.job.limit
        if not message.pop("measuring", True):
            self.limit = None
        fields |= message
        if "status" not in fields and self.limit is not None:
            usage.sample(waiting=True)
            self._hold_to_limit(usage.peak_with_others)
        if "peak_cpu_bytes" in message and usage.peak_with_others > message["peak_cpu_bytes"]:
            fields |= {"peak_cpu_bytes": usage.peak_with_others, "memory_method": "process tree"}
        if message.get("phase"):
            on_phase(message["phase"])
        if "status" not in fields:
            self.child.send("go on")

    def _hold_to_limit(self, used: int) -> None:
        limit, what = (self.room, "available") if self.limit is None else (self.limit, "allowed")
        if used > limit:
            error = f"stopped at {format_bytes(used)}, over the {format_bytes(limit)} {what}"
            self.fields |= {"status": "oom", "error": error}

    def _hold_to_time(self) -> None:
        """A long gap between polls means that we were stopped, or the machine was asleep."""
        now = time.monotonic()
        gap, self.polled = now - self.polled, now
        self.elapsed += min(gap, LONGEST_POLL)
        self.paused |= gap > LONGEST_POLL and self.fields.get("phase") == "train"
        if "status" not in self.fields and self.elapsed > self.job.seconds:
            error = f"still running after limits.seconds={self.job.seconds:g}"
            self.fields |= {"status": "timeout", "error": error}

    def outcome(self) -> dict[str, Any]:
        fields = {**self.fields, "wall_seconds": self.elapsed}
        if fields.get("status") != "ok":
            self.child.stop()
            fields = {name: value for name, value in fields.items() if name not in _PEAKS}
        elif self.paused:
            fields["disturbed"] = True
        return {**fields, "output": self.child.log()}


def _death(child: Child, earlier_kills: int) -> dict[str, Any]:
    with suppress(subprocess.TimeoutExpired):
        child.process.wait(5)
    child.stop()
    code = child.process.returncode
    if code == -SIGKILL and _kernel_kills() > earlier_kills:
        return {"status": "oom", "error": KERNEL_KILL}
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
