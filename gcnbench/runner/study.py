"""Run a study in one child, then store, report and track what it found."""

import json
import math
import time
import uuid
from contextlib import ExitStack
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gcnbench.atomic import write_whole
from gcnbench.errors import UsageError
from gcnbench.results.analysis.settings import varying_settings
from gcnbench.results.report.output import Output
from gcnbench.results.report.study import build_study_report
from gcnbench.results.store import RESULTS, STUDY, read_study
from gcnbench.results.tracking.client import Tracker
from gcnbench.runner.display import Display
from gcnbench.runner.graph_cache import GraphCache
from gcnbench.runner.machine import describe_machine
from gcnbench.runner.plan import Plan
from gcnbench.runner.session import locked
from gcnbench.runner.supervise import Job, engine_environment, supervise

PROGRESS_SECONDS = 5
TRIALS = "trials.jsonl"


def run_study(name: str, plan: Plan, quick: bool, display: Display) -> bool:
    """Whether it finished. Trials that are already in `out` are not run again."""
    settings, out = plan.settings, plan.settings.out
    for note in plan.notes:
        display.say(note)
    display.say(f"Study: {name}, into {out}")
    if (out / RESULTS).exists():
        raise UsageError(f"out={out} holds a sweep, whose report would be lost; name another")
    _refuse_foreign_study(out)
    with locked(out), Tracker(settings.tracking, display.warn, out) as tracker:
        try:
            if settings.redo:
                (out / TRIALS).unlink(missing_ok=True)
            with ExitStack() as leases:
                fields = _run(plan, display, leases)
            if fields["status"] != "ok":
                output = Output(out)
                log = output.add("study.log", fields["output"].encode(errors="backslashreplace"))
                output.write(remove_others=False)
                display.warn(f"The study ended as {fields['status']}: {fields['error']}")
                display.say(f"Its output is in {log}.")
                return False
            study = {
                "study": name,
                "id": _study_id(name, out),
                "quick": quick,
                **fields["findings"],
                "finished": datetime.now(UTC).isoformat(timespec="milliseconds"),
                "command": settings.command,
                "configs": [planned.config for planned in plan.cases],
                "machine": {**describe_machine(), "libraries": fields["libraries"]},
            }
            write_whole(out / STUDY, json.dumps(study, allow_nan=False).encode() + b"\n")
            report = build_study_report(study, out)
        except KeyboardInterrupt:
            display.warn(f"Interrupted. To resume, add out={out} to the same command.")
            raise
        except OSError as error:
            raise UsageError(f"{error.filename or out}: {error.strerror}") from error
        report.files.append(out / STUDY)
        tracker.log_study(study, report.files)
        display.summary(report, tracker.hint())
    return True


def _study_id(name: str, out: Path) -> str:
    """It stays with the folder through a move, so that a later pass replaces its MLflow run."""
    earlier = read_study(out)
    return earlier["id"] if earlier and earlier["study"] == name else uuid.uuid4().hex


def _refuse_foreign_study(out: Path) -> None:
    """Unlike the report, study.json cannot go under another name."""
    try:
        read_study(out)
    except UsageError as error:
        raise UsageError(
            f"out={out} holds a {STUDY} that is not as gcnbench wrote it, and would be lost; move "
            "it away, or name another folder"
        ) from error


def _run(plan: Plan, display: Display, leases: ExitStack) -> dict[str, Any]:
    cases, graphs = (
        [planned.case for planned in plan.cases],
        GraphCache(plan.settings, display.warn),
    )
    if len({case.engine.python for case in cases}) > 1:
        raise UsageError("a study runs in one process; give its engines the same engine.python")
    request = {
        "cases": [asdict(case) for case in cases],
        "graph_files": [str(graphs.file(case)) for case in cases],
        "options": {**plan.cases[0].config["study"], "names": _names(plan)},
        "trials": str(plan.settings.out / TRIALS),
        "import_paths": plan.settings.import_paths,
    }
    env = engine_environment(max(case.threads for case in cases), {})
    job = Job("gcnbench.studies.job:study", request, math.inf, None, cases[0].engine.python, env)
    for case in cases:
        leases.enter_context(graphs.lease(case))
    for _ in range(2):
        for case in cases:
            if (made := graphs.provide(case))["status"] != "ok":
                return made
        fields = supervise(job, _Progress(display))
        if not fields.get("corrupt_graph"):
            break
        display.warn(f"A cached graph is damaged ({fields['error']}). Making it again.")
        for case in cases:
            graphs.discard(graphs.file(case))
    if fields.get("bad_input") or fields["status"] == "unsupported":
        raise UsageError(fields["error"])
    return fields


def _names(plan: Plan) -> dict[str, str]:
    engines = len({planned.case.engine.name for planned in plan.cases}) > 1
    varying = varying_settings([(p.case.engine.name, p.config) for p in plan.cases])
    sizes = {(p.case.graph.name, p.case.graph.nodes, p.case.graph.edges) for p in plan.cases}
    names = {}
    for planned, settings in zip(plan.cases, varying, strict=True):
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
