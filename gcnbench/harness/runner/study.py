"""Run a study in one child, then store, report and track what it found."""

import json
import math
import time
import uuid
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gcnbench.base.atomic import write_whole
from gcnbench.base.errors import UsageError
from gcnbench.base.hiding import scrub
from gcnbench.harness.process.outcome import Cause, Outcome
from gcnbench.harness.process.supervise import Job, engine_environment, supervise
from gcnbench.harness.runner.display import Display
from gcnbench.harness.runner.fingerprint import code_hash
from gcnbench.harness.runner.graph_cache import GraphCache
from gcnbench.harness.runner.machine import describe_machine, present_code
from gcnbench.harness.runner.plan import Plan
from gcnbench.harness.runner.session import open_folder
from gcnbench.results.record import code_of
from gcnbench.results.report.output import Output
from gcnbench.results.report.study import build_study_report
from gcnbench.results.store import RESULTS, STUDY, read_study

PROGRESS_SECONDS = 5
TRIALS = "trials.jsonl"
EXPERIMENT = "gcnbench.studies.study:run_experiment"


def run_study(name: str, plan: Plan, quick: bool, display: Display) -> bool:
    """Whether it finished. Trials that are already in `out` are not run again."""
    settings, out = plan.settings, plan.settings.out
    display.notes(plan.notes)
    display.say(f"Study: {name}, into {out}")
    if (out / RESULTS).exists():
        raise UsageError(f"out={out} holds a sweep, whose report would be lost; name another")
    study_id = _study_id(name, out)
    with open_folder(settings, display) as tracker:
        try:
            if settings.redo:
                (out / TRIALS).unlink(missing_ok=True)
            outcome = _run(plan, display)
            if not outcome.ok:
                _show_failure(outcome, out, display)
                return False
            study = {
                "study": name,
                "id": study_id,
                "quick": quick,
                **outcome.measurements["findings"],
                "finished": datetime.now(UTC).isoformat(timespec="milliseconds"),
                "command": settings.command,
                "configs": [planned.config for planned in plan.cases],
                "machine": _machine(outcome),
            }
            write_whole(out / STUDY, json.dumps(study, allow_nan=False).encode() + b"\n")
            report = build_study_report(study, out)
        except KeyboardInterrupt:
            display.interrupted(out)
            raise
        report.files.append(out / STUDY)
        tracker.log_study(study, report.files)
        display.summary(report, tracker.hint())
    return True


def _machine(outcome: Outcome) -> dict[str, Any]:
    """With the code of the trials, which is an earlier one if only stored trials are reported."""
    machine = {**describe_machine(), "libraries": outcome.measurements["libraries"]}
    if (code := outcome.measurements["code"].partition(" ")[0]) != code_of(machine):
        version, _, source = code.partition("+")
        machine |= {"gcnbench": version, "source": source or None, "commit": None}
    return machine


def _study_id(name: str, out: Path) -> str:
    """It stays with the folder through a move, so that a later pass replaces its MLflow run."""
    try:
        earlier = read_study(out)
    except UsageError as error:  # unlike the report, study.json cannot go under another name
        raise UsageError(
            f"out={out} holds a {STUDY} that is not as gcnbench wrote it, and would be lost; move "
            "it away, or name another folder"
        ) from error
    return earlier["id"] if earlier and earlier["study"] == name else uuid.uuid4().hex


def _run(plan: Plan, display: Display) -> Outcome:
    cases = [planned.case for planned in plan.cases]
    engine = cases[0].engine
    if any(case.engine.python != engine.python for case in cases):
        raise UsageError("a study runs in one process; give its engines the same engine.python")
    # That process has one environment too, and one engine's must not act on another.
    own_env = engine.env if all(case.engine.env == engine.env for case in cases) else {}
    env = engine_environment(max(case.threads for case in cases), own_env)
    own_code = {code_hash(case, plan.settings.import_paths) for case in cases}

    def run_child(graph_files: list[Path]) -> Outcome:
        request = {
            "cases": [asdict(case) for case in cases],
            "graph_files": [str(file) for file in graph_files],
            "options": {**plan.cases[0].config["study"], "names": _names(plan)},
            "code": " ".join([present_code(), *sorted(filter(None, own_code))]),
            "trials": str(plan.settings.out / TRIALS),
            "import_paths": plan.settings.import_paths,
        }
        job = Job(EXPERIMENT, request, math.inf, python=engine.python, env=env)
        return supervise(job, _Progress(display))

    outcome = GraphCache(plan.settings, display.warn).run_with(cases, run_child)
    if outcome.cause in (Cause.BAD_INPUT, Cause.UNSUPPORTED, Cause.NOT_INSTALLED):
        raise UsageError(outcome.error)
    return outcome


def _show_failure(outcome: Outcome, out: Path, display: Display) -> None:
    output = Output(out)
    log = output.add("study.log", scrub(outcome.output).encode(errors="backslashreplace"))
    output.write(remove_others=False)
    display.warn(f"The study ended as {outcome.status}: {outcome.error}")
    display.say(f"Its output is in {log}.")


def _names(plan: Plan) -> dict[str, str]:
    engines = len({planned.case.engine.name for planned in plan.cases}) > 1
    sizes = {(p.case.graph.name, p.case.graph.nodes, p.case.graph.edges) for p in plan.cases}
    names = {}
    for planned, settings in zip(plan.cases, plan.varying, strict=True):
        case = planned.case
        extras = [f"{k}={v}" for k, v in settings.items() if k not in ("graph", "recipe")]
        if sum(name == case.graph.name for name, *_ in sizes) > 1:
            extras.append(f"{case.graph.nodes:,} nodes, {case.graph.edges:,} edges")
        names[case.id] = ", ".join([case.graph.name, *[case.engine.name] * engines, *extras])
    return names


class _Progress:
    """A line for each new part of the study, and every few seconds within one."""

    def __init__(self, display: Display) -> None:
        self.display, self.part, self.shown = display, "", 0.0

    def __call__(self, text: str) -> None:
        part = text.partition(": run")[0]
        if part != self.part or time.monotonic() - self.shown > PROGRESS_SECONDS:
            self.part, self.shown = part, time.monotonic()
            self.display.say(f"  {text}")
