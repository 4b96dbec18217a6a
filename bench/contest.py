"""`fused` against the best of many slow peers, without timing them all at full size."""

import statistics
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bench.targets import UNTRACKED
from gcnbench.harness.case import Case
from gcnbench.harness.runner.display import Display
from gcnbench.harness.runner.least_memory import cannot_fit
from gcnbench.harness.runner.plan import Plan
from gcnbench.harness.runner.planning import make_plan
from gcnbench.harness.runner.session import Session, open_session
from gcnbench.results.record import FAILURES, NOT_INSTALLED, Result


class Entrant(NamedTuple):
    engine: str
    variant: str = ""
    keys: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.engine, self.variant)))

    def compiled(self) -> "Entrant":
        return Entrant(self.engine, "compiled", ("engine.compile=true",))


FUSED = Entrant("fused")


@dataclass
class Entry:
    """An entrant's turns at one workload."""

    case: Case
    results: list[Result] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return all(result.status == "ok" for result in self.results)

    @property
    def status(self) -> str:
        return self.results[-1].status

    @property
    def is_faulty(self) -> bool:
        """It gave no time, for a reason that says nothing of its speed."""
        return self.status in FAILURES or (self.results[-1].error or "").startswith(NOT_INSTALLED)

    @property
    def seconds(self) -> float:
        return statistics.geometric_mean(r.epoch_median_seconds or 0 for r in self.results)

    @property
    def peak(self) -> int:
        return max(result.peak_cpu_bytes or 0 for result in self.results)


class Round:
    """Entrants that take turns at one workload. Its folder is a sweep's, so it resumes."""

    def __init__(self, out: Path, keys: Sequence[str], stack: ExitStack | None = None) -> None:
        self.out, self.keys, self._stack = out, keys, stack
        self.entries: dict[Entrant, Entry] = {}
        self._session: Session | None = None

    def plan(self, entrant: Entrant) -> Plan:
        own = f"engine={entrant.engine}", *entrant.keys, f"out={self.out}", UNTRACKED
        return make_plan([*self.keys, *own, "name=real_models"])

    def may_fit(self, entrant: Entrant) -> bool:
        return not cannot_fit(self.plan(entrant).cases[0].case)

    def turn(self, *entrants: Entrant) -> None:
        """One more process for each, unless it has already failed."""
        assert self._stack is not None
        for entrant in entrants:
            plan = self.plan(entrant)
            if self._session is None:
                self._session = self._stack.enter_context(open_session(plan.settings, Display()))
            entry = self.entries.setdefault(entrant, Entry(plan.cases[0].case))
            if entry.ok:
                label = f"{self.out.name}: {entrant}"
                entry.results.append(self._session.run(plan.cases[0], len(entry.results), label))

    def peers(self, by: str = "seconds") -> list[Entrant]:
        """Those that finished, the best first by `seconds` or `peak`."""
        finished = (e for e, entry in self.entries.items() if entry.ok and e.engine != "fused")
        return sorted(finished, key=lambda entrant: getattr(self.entries[entrant], by))


@contextmanager
def open_round(out: Path, keys: Sequence[str]) -> Iterator[Round]:
    """On leaving, the folder gets its report."""
    with ExitStack() as stack:
        yield Round(out, keys, stack)
