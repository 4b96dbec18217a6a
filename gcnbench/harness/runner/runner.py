"""Turn one planned case into one result."""

from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from gcnbench.base.atomic import replacing
from gcnbench.base.hiding import scrub
from gcnbench.harness.case import Case
from gcnbench.harness.process.outcome import Cause, Outcome
from gcnbench.harness.process.supervise import Job, OnPhase, engine_environment, ignore, supervise
from gcnbench.harness.ranks.launcher import LOCAL, RankLauncher
from gcnbench.harness.runner.fingerprint import code_hash
from gcnbench.harness.runner.graph_cache import GraphCache
from gcnbench.harness.runner.least_memory import cannot_fit
from gcnbench.harness.runner.machine import describe_machine
from gcnbench.harness.runner.plan import Planned, Settings
from gcnbench.harness.source import source_hash
from gcnbench.results.identity import digest
from gcnbench.results.record import MESSAGES, Result

OF_THE_MACHINE = "gpu", "libraries", "blas", "ulimit_bytes", "source"

Run = Callable[[Case, dict[str, Any], OnPhase], Outcome]


class CaseRunner:
    def __init__(
        self,
        settings: Settings,
        sweep_id: str,
        warn: Callable[[str], None],
        launcher: RankLauncher = LOCAL,
    ) -> None:
        self.settings, self.sweep_id, self.warn, self.launcher = settings, sweep_id, warn, launcher
        self.graphs = GraphCache(settings, warn)
        self.machine = describe_machine()
        self._saved: set[str] = set()  # the ids of the cases whose arrays this run has written

    def run(self, planned: Planned, repeat: int, on_phase: OnPhase = ignore) -> Result:
        case = planned.case
        code = code_hash(case, self.settings.import_paths)  # now, as it may be edited meanwhile
        if self.settings.skip_larger and (foreseen := self._foreseen(case)):
            told = {"status": foreseen.status, "error": foreseen.error, **foreseen.measurements}
            return self.result(planned, repeat, **told, code_hash=code)
        on_phase("graph")
        source = source_hash()
        outcome = self.graphs.run_with(
            [case], lambda files: self._measure(case, repeat, files[0], on_phase)
        )
        fields = {**outcome.measurements, "status": outcome.status, "error": outcome.error}
        for notice in fields.pop("notices", ()):
            self.warn(f"{scrub(notice)}.")
        if (after := source_hash()) != source:  # the child may have imported some of each
            source = digest([source, after])[: len(source)]
        if outcome.status not in ("ok", "unsupported"):
            name = log_name(case, repeat, source)
            fields["log"] = self.write_log(name, outcome.output or outcome.error or "")
        return self.result(planned, repeat, **fields, code_hash=code, source=source)

    def _foreseen(self, case: Case) -> Outcome | None:
        file = None if case.graph.generated else self.graphs.file(case)
        return cannot_fit(case, self.settings.import_paths, file)

    def _measure(self, case: Case, repeat: int, graph_file: Path, on_phase: OnPhase) -> Outcome:
        request = {
            "case": asdict(case),
            "graph_file": str(graph_file),
            "import_paths": self.settings.import_paths,
        }
        run: Run = self.launcher.run
        if self.settings.saves_model(case, repeat):
            run = self._run_and_save
        if self.settings.profiles(repeat):
            run = partial(self._run_and_profile, run)
        outcome = run(case, request, on_phase).with_defaults(phase="setup")
        if outcome.cause is Cause.DIVERGED and outcome.measurements["phase"] == "train":
            outcome = _with_second_opinion(outcome, case, request)
        if self.settings.save_arrays and outcome.cause is not Cause.DAMAGED_GRAPH:
            self._save_arrays(case, request)
        return outcome

    def _run_and_save(self, case: Case, request: dict[str, Any], on_phase: OnPhase) -> Outcome:
        """The worker writes under another name, which becomes the file if the case finishes."""
        name = f"models/{case.id}.npz"
        file = self.settings.out / name
        file.parent.mkdir(exist_ok=True)
        with replacing(file) as unfinished:
            request = {**request, "model_file": str(unfinished.absolute())}
            outcome = self.launcher.run(case, request, on_phase)
            failure = outcome.measurements.pop("save_failure", None)
            refusal = outcome.measurements.get("model_error")
            if outcome.ok and not (failure or refusal):
                return outcome.with_defaults(model_file=name, model_encoding=case.graph.encoding)
            unfinished.unlink(missing_ok=True)
        if refusal:
            self.warn(f"save_model=true saves nothing for engine={case.engine.name}: {refusal}.")
        elif failure:
            self.warn(f"Could not write {file}: {failure}")
        return outcome

    def _run_and_profile(
        self, run: Run, case: Case, request: dict[str, Any], on_phase: OnPhase
    ) -> Outcome:
        name = f"profiles/{case.id}.json"
        file = self.settings.out / name
        file.parent.mkdir(exist_ok=True)
        with replacing(file) as unfinished:
            outcome = run(case, {**request, "profile_file": str(unfinished.absolute())}, on_phase)
            failure = outcome.measurements.get("profile_error")
            if outcome.ok and not failure:
                return outcome.with_defaults(profile_file=name)
            unfinished.unlink(missing_ok=True)
        if failure:
            self.warn(f"engine={case.engine.name} was measured, but not profiled: {failure}")
        return outcome

    def _save_arrays(self, case: Case, request: dict[str, Any]) -> None:
        """In a child of its own, so that the copies are not charged to the engine."""
        file = self.settings.out / "arrays" / f"{case.id}.npz"
        if file.exists() and case.id in self._saved:  # an earlier run may have had other code
            return
        self._saved.add(case.id)
        file.parent.mkdir(exist_ok=True)
        with replacing(file) as unfinished:
            request = {**request, "file": str(unfinished)}
            target = "gcnbench.harness.worker.jobs:save_arrays"
            saved = supervise(Job(target, request, case.limits.seconds, python=_python_for(case)))
            if not saved.ok:
                unfinished.unlink(missing_ok=True)
                self.warn(f"Could not write {file}: {saved.error}")

    def write_log(self, name: str, text: str, append: bool = False) -> str:
        """Keep the output of a run that failed. Returns `name`, its path within `out`."""
        file = self.settings.out / name
        file.parent.mkdir(exist_ok=True)
        with file.open("a" if append else "w", encoding="utf-8") as stream:
            stream.write("\n" * append + scrub(text))
        return name

    def result(self, planned: Planned, repeat: int, **fields: Any) -> Result:
        """With `fields`, which hold a status at least, and all that is known without a run."""
        case = planned.case
        seen = {name: fields.pop(name) for name in OF_THE_MACHINE if name in fields}
        fields |= {name: scrub(fields[name]) for name in MESSAGES if fields.get(name)}
        if "code_hash" not in fields:
            fields["code_hash"] = code_hash(case, self.settings.import_paths)
        if "source" not in seen:
            seen["source"] = source_hash()
        return Result(
            **{"nodes": case.graph.nodes, "edges": case.graph.edges, **fields},
            case_id=case.id,
            repeat=repeat,
            graph=case.graph.name,
            model=case.model.name,
            engine=case.engine.name,
            device=case.device,
            threads=case.threads,
            seed=case.seed,
            sweep_id=self.sweep_id,
            finished=datetime.now(UTC).isoformat(timespec="milliseconds"),
            command=self.settings.command,
            config=planned.config,
            machine={**self.machine, **seen},
        )


def log_name(case: Case, repeat: int, source: str) -> str:
    return f"logs/{case.id}-{repeat}-{source}.log"


def _python_for(case: Case) -> str | None:
    """For a child that rebuilds the case's inputs. The user's module may run under no other."""
    return case.engine.python if case.model.own else None


def _with_second_opinion(diverged: Outcome, case: Case, request: dict[str, Any]) -> Outcome:
    """The check saw only a small graph, so on this one the fault could still be the engine's."""
    request = {**request, "epoch": len(diverged.measurements["losses"] or ())}
    target, env = (
        "gcnbench.harness.worker.divergence:second_opinion",
        engine_environment(case.threads, {}),
    )
    opinion = supervise(Job(target, request, case.limits.seconds, None, _python_for(case), env))
    error = diverged.error
    if not opinion.ok:
        error = f"{error}; plain torch could not confirm it ({opinion.status})"
        return replace(diverged, error=error)
    if opinion.measurements["overflows"]:
        return replace(diverged, error=f"{error}, and it overflows in plain torch too")
    error = f"{error}, but plain torch's stays finite"
    return replace(diverged, cause=Cause.INCORRECT, error=error)
