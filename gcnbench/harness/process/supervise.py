"""Run jobs in children, hold them to their limits, and say how they ended."""

import math
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from gcnbench.base.errors import means_out_of_memory, one_line
from gcnbench.base.procfs import oom_kills
from gcnbench.base.progress import tell
from gcnbench.base.resources import available_memory
from gcnbench.base.units import format_bytes
from gcnbench.harness.process.allocation_cap import AllocationCap
from gcnbench.harness.process.child import Child
from gcnbench.harness.process.outcome import Cause, Outcome
from gcnbench.harness.process.usage import Usage

POLL_SECONDS = 0.02
GRACE_SECONDS = 2  # for a failure's cause to show, once another child has felt its effect
LONGEST_POLL = 0.5
SIGKILL = 9  # Windows has no name for it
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


def ignore(_: str) -> None:
    """For a caller that shows no phases or warnings."""


@dataclass(frozen=True)
class Job:
    target: str  # module:function, which `gcnbench.harness.worker.jobs.job` decorates
    request: dict[str, Any]  # the child gets it with `limit` added
    seconds: float
    limit: int | None = None  # bytes above the baseline, once the child has reported one
    python: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)


def engine_environment(threads: int, own: Mapping[str, str]) -> dict[str, str]:
    return {**dict.fromkeys(THREAD_VARIABLES, str(threads)), **FULL_FLOAT32, **own}


def supervise(job: Job, on_phase: OnPhase = ignore) -> Outcome:
    with supervise_together([job], on_phase) as outcomes:
        return outcomes[0]


@contextmanager
def supervise_together(
    jobs: list[Job], on_phase: OnPhase, cancelled: Callable[[], bool] = lambda: False
) -> Iterator[list[Outcome]]:
    """Run jobs that need each other until all are done or one fails, and give their outcomes.

    The first job's phases are shown. Children that finished live on until the block is left.
    """
    with ExitStack() as stack:
        monitors = [
            _Monitor(job, stack, on_phase if place == 0 else ignore)
            for place, job in enumerate(jobs)
        ]
        running, give_up = monitors, math.inf
        while running and time.monotonic() < give_up and not cancelled():
            for monitor in running:
                monitor.poll(POLL_SECONDS / len(running))
                if monitor.end and not monitor.end.ok:
                    grace = GRACE_SECONDS if monitor.end.cause is Cause.BYSTANDER else 0
                    give_up = min(give_up, time.monotonic() + grace)
            running = [monitor for monitor in running if monitor.end is None]
        yield [monitor.outcome() for monitor in monitors]


class _Monitor:
    """One child, from its start to its outcome."""

    def __init__(self, job: Job, stack: ExitStack, on_phase: OnPhase) -> None:
        self.job, self.on_phase = job, on_phase
        self.earlier_kills, self.available = oom_kills(), available_memory()
        self.measurements: dict[str, Any] = {"limit_bytes": job.limit}
        self.end: Outcome | None = None
        self.limit: int | None = None  # the job's own, while the child is measuring
        self.cap: AllocationCap | None = None
        self.elapsed, self.polled, self.paused = 0.0, time.monotonic(), False
        self.child = stack.enter_context(Child(job.target, job.python, job.env))
        self.usage = Usage(self.child.process.pid)
        self.child.send({**job.request, "limit": job.limit})

    def poll(self, seconds: float) -> None:
        try:
            message = self.child.receive(seconds)
        except TimeoutError:
            self._hold_to_limit(self.usage.sample())
            if self.cap:
                self.cap.follow()
        else:
            if message is None:
                self.end = self._death()
            elif "outcome" in message:
                self.end = Outcome.from_dict(message["outcome"])
            else:
                self._take_report(message)
        self._hold_to_time()

    def _take_report(self, report: dict[str, Any]) -> None:
        usage = self.usage
        if "progress" in report:
            tell(report.pop("progress"))
        if "pid" in report:
            usage.follow(report.pop("pid"))
        if "cap" in report:  # its limit and threads, or None to lift it
            if self.cap:
                self.cap.lift()
            asked = report.pop("cap")
            self.cap = AllocationCap(usage.worker, *asked) if asked else None
        elif self.cap:
            self.cap.follow()
        if "baseline_cpu_bytes" in report:
            usage.start(report["baseline_cpu_bytes"])
            self.limit = self.job.limit
        if "measuring" in report:
            self.limit = self.job.limit if report.pop("measuring") else None
        if self.limit is not None:
            usage.sample(waiting=True)
            self._hold_to_limit(usage.peak_with_others)
        if "peak_cpu_bytes" in report and usage.peak_with_others > report["peak_cpu_bytes"]:
            report |= {"peak_cpu_bytes": usage.peak_with_others, "memory_method": "process tree"}
        self.measurements |= report
        if report.get("phase"):
            self.on_phase(report["phase"])
        if self.end is None:
            self.child.send("go on")

    def _hold_to_limit(self, used: int) -> None:
        measuring = self.limit is not None
        limit = self.available if self.limit is None else self.limit
        if used > limit:
            over = f"{format_bytes(limit)} {'allowed' if measuring else 'available'}"
            error = f"stopped at {format_bytes(used)}, over the {over}"
            self.end = Outcome(Cause.MEMORY_LIMIT, error)

    def _hold_to_time(self) -> None:
        """A long gap between polls means that we were stopped, or the machine was asleep."""
        now = time.monotonic()
        gap, self.polled = now - self.polled, now
        self.elapsed += min(gap, LONGEST_POLL)
        if self.end:
            return
        self.paused |= gap > LONGEST_POLL and self.measurements.get("phase") == "train"
        if self.elapsed > self.job.seconds:
            error = f"still running after limits.seconds={self.job.seconds:g}"
            self.end = Outcome(Cause.TIME_LIMIT, error)

    def _death(self) -> Outcome:
        """Of a child that ended without a word."""
        with suppress(subprocess.TimeoutExpired):
            self.child.process.wait(5)
        self.child.stop()
        code = self.child.process.returncode
        if code == -SIGKILL and oom_kills() > self.earlier_kills:
            if self.limit:  # there was less than it was promised
                self.measurements["limit_bytes"] = min(self.limit, max(self.usage.latest, 0))
            return Outcome(Cause.KERNEL_KILL, "killed by the kernel's out-of-memory killer")
        # The fault handler appends stack frames, which say nothing of the cause.
        lines = self.child.log().partition("Fatal Python error")[0].strip().splitlines()
        last_words = one_line(" ".join(lines[-2:]))
        if code != -signal.SIGSEGV and means_out_of_memory(last_words):
            return Outcome(Cause.ALLOCATION, last_words)
        how = f"exited with status {code}"
        if code < 0:
            how = f"was killed by signal {-code} ({signal.strsignal(-code)})"
        return Outcome(Cause.CRASH, one_line(f"the process {how}: {lines[-1] if lines else ''}"))

    def outcome(self) -> Outcome:
        end = self.end or Outcome(Cause.CUT_SHORT, "stopped for another rank's failure")
        measured = {**self.measurements, "wall_seconds": self.elapsed}
        if measured.get("phase") == "profile" and not end.ok:  # all else is measured by then
            self.child.stop()
            measured["profile_error"], end = end.error, Outcome()
        if end.ok:
            measured["phase"] = None
            if self.paused:
                measured["disturbed"] = True
        else:
            self.child.stop()
            measured = {name: value for name, value in measured.items() if name not in _PEAKS}
        return replace(end, measurements=measured, output=self.child.log())
