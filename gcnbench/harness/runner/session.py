"""An open output folder: it runs cases, and stores, tracks and reports their results."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from gcnbench.base.errors import UsageError
from gcnbench.harness.case import Case
from gcnbench.harness.ranks.launcher import LOCAL, RankLauncher
from gcnbench.harness.runner.display import Display
from gcnbench.harness.runner.plan import Planned, Settings
from gcnbench.harness.runner.resume import Resume, asked_size
from gcnbench.harness.runner.runner import CaseRunner
from gcnbench.results.record import Result
from gcnbench.results.store import ResultStore
from gcnbench.results.tracking.tracker import Tracker


class Session:
    def __init__(
        self,
        settings: Settings,
        display: Display,
        tracker: Tracker,
        in_jobs: bool,
        launcher: RankLauncher,
    ) -> None:
        self.settings, self.display, self.tracker = settings, display, tracker
        self.store = ResultStore(settings.out, display.warn)
        self.resume = Resume(self.store, settings, in_jobs)
        earlier = [result.sweep_id for result in self.store.results.values()]
        self.sweep_id = earlier[0] if earlier else uuid.uuid4().hex
        self.runner = CaseRunner(settings, self.sweep_id, display.warn_once, launcher)
        self._out_of_memory: list[Result] = []  # of this run's cases; others skip nothing

    def stored(self, case: Case, repeat: int) -> Result | None:
        """The stored result, unless another try could end differently."""
        return self.resume.standing(case, repeat)

    def run(self, planned: Planned, repeat: int, label: str) -> Result:
        """The stored result if there is one; otherwise the case is run, stored and tracked."""
        case = planned.case
        result = self.stored(case, repeat)
        if result is None:
            self.tracker.begin(self.sweep_id)
            if smaller := self.resume.smaller_oom(case, self._out_of_memory):
                size = "{:,} nodes, {:,} edges".format(*asked_size(smaller))
                error = f"case {smaller.case_id} ({size}) did not fit in memory"
                result = self.runner.result(planned, repeat, status="skipped", error=error)
            else:
                with self.display.running(label) as on_phase:
                    result = self.runner.run(planned, repeat, on_phase)
            self.store.add(result)
            self.display.finished(label, result)
            self.tracker.log([result])
        if result.status == "oom":
            self._out_of_memory.append(result)
        return result

    def drop_superseded(self, runs: list[tuple[Planned, int]]) -> None:
        if superseded := self.resume.superseded(runs):
            self.store.remove(superseded)
            self.tracker.retire(superseded)

    def track_stored(self) -> None:
        self.tracker.log(list(self.store.results.values()))

    def conclude(self) -> None:
        # Matplotlib loads only after the timing.
        from gcnbench.results.report.sweep import build_report

        self.runner.graphs.trim()
        if results := list(self.store.results.values()):
            report = build_report(results, self.settings.out)
            names = self.tracker.attach(results, report.files)
            lines = [self.tracker.hint(), *(f"There, this sweep is named {n}." for n in names)]
            self.display.summary(report, "\n".join(filter(None, lines)))


@contextmanager
def open_session(
    settings: Settings, display: Display, in_jobs: bool = False, launcher: RankLauncher = LOCAL
) -> Iterator[Session]:
    """On leaving, by Ctrl-C too, the report is written and tracking is brought up to date."""
    with open_folder(settings, display) as tracker:
        session = Session(settings, display, tracker, in_jobs, launcher)
        try:
            session.track_stored()
            if in_jobs:
                tracker.begin(session.sweep_id)
            yield session
            tracker.complete()
            session.conclude()
        except KeyboardInterrupt:
            display.interrupted(settings.out)
            if session.store.results:
                session.track_stored()
                session.conclude()
            raise


@contextmanager
def open_folder(settings: Settings, display: Display) -> Iterator[Tracker]:
    """Lock `out` for a sweep or a study. A write that fails becomes a message with its remedy."""
    with locked(settings.out), Tracker(settings.tracking, display.warn, settings.out) as tracker:
        try:
            yield tracker
        except OSError as error:
            raise UsageError(
                f"{error.filename or settings.out}: {error.strerror}. Finished results are kept; "
                f"once that is mended, add out={settings.out} to the same command"
            ) from error


@contextmanager
def locked(out: Path, needed: bool = True) -> Iterator[None]:
    """Keep other sweeps out. If not `needed`, a folder that cannot be written goes unlocked."""
    lock = FileLock(out / ".lock")
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise UsageError(f"out={out} is in use by another sweep; wait, or name another") from None
    except OSError as error:
        if needed:
            raise UsageError(f"out={out}: {error.strerror}; name a writable folder") from error
    try:
        yield
    finally:
        lock.release()
