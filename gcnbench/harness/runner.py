"""Turn one planned case into one result."""

import time
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from gcnbench.case import Case
from gcnbench.harness.graph_cache import GraphCache
from gcnbench.harness.machine import describe_machine
from gcnbench.harness.plan import Planned, Settings
from gcnbench.harness.ranks import RUN_RANKS, is_distributed
from gcnbench.harness.resources import memory_limit
from gcnbench.harness.supervise import Job, engine_environment, supervise
from gcnbench.result import FAILURES, Result

LOGGED = (*FAILURES, "oom", "timeout")


class CaseRunner:
    def __init__(self, settings: Settings, sweep_id: str, warn: Callable[[str], None]) -> None:
        self.settings, self.sweep_id, self.warn = settings, sweep_id, warn
        self.graphs = GraphCache(settings, warn)
        self.machine = describe_machine()

    def run(self, planned: Planned, repeat: int, on_phase: Callable[[str], None]) -> Result:
        case = planned.case
        fields = self._attempt(case, on_phase)
        if fields.pop("corrupt_graph", False):
            self.warn(f"A cached graph is damaged ({fields['error']}). Making it again.")
            self.graphs.discard(self.graphs.file(case))
            fields = self._attempt(case, on_phase)
            fields.pop("corrupt_graph", None)
        output = fields.pop("output", "")
        fields.pop("bad_input", None)
        if notice := fields.pop("notice", None):
            self.warn(f"{case.engine.name}: {notice}")
        if fields["status"] in LOGGED:
            fields["log"] = f"logs/{case.id}-{repeat}.log"
            (self.settings.out / "logs").mkdir(exist_ok=True)
            (self.settings.out / fields["log"]).write_text(output or fields["error"], "utf-8")
        return self.result(planned, repeat, **fields)

    def _attempt(self, case: Case, on_phase: Callable[[str], None]) -> dict[str, Any]:
        on_phase("graph")
        graph = self.graphs.provide(case)
        limit = memory_limit(case.limits.memory)
        if graph["status"] != "ok":
            return {**graph, "limit_bytes": limit}
        request = {
            "case": asdict(case),
            "graph_file": str(self.graphs.file(case)),
            "limit": limit,
            "import_paths": self.settings.import_paths,
        }
        run = RUN_RANKS.get() if is_distributed(case) else _run_alone
        start = time.perf_counter()
        fields = {**graph, "phase": "setup", "limit_bytes": limit, **run(case, request, on_phase)}
        fields["wall_seconds"] = time.perf_counter() - start
        if self.settings.save_arrays and "corrupt_graph" not in fields:
            self._save_arrays(case, request)
        return fields

    def _save_arrays(self, case: Case, request: dict[str, Any]) -> None:
        """In a child of its own, so that the copies are not charged to the engine."""
        file = self.settings.out / "arrays" / f"{case.id}.npz"
        if file.exists():
            return
        file.parent.mkdir(exist_ok=True)
        unfinished = file.with_suffix(".part")
        job = Job("save_arrays", {**request, "file": str(unfinished)}, case.limits.seconds)
        if error := supervise(job).get("error"):
            unfinished.unlink(missing_ok=True)
            self.warn(f"Could not write {file}: {error}")
        else:
            unfinished.replace(file)

    def result(self, planned: Planned, repeat: int, **fields: Any) -> Result:
        case = planned.case
        seen: dict[str, Any] = {
            name: fields.pop(name) for name in ("gpu", "libraries") if name in fields
        }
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


def _run_alone(
    case: Case, request: dict[str, Any], on_phase: Callable[[str], None]
) -> dict[str, Any]:
    env = engine_environment(case.threads, case.engine.env)
    job = Job("train", request, case.limits.seconds, request["limit"], case.engine.python, env)
    return supervise(job, on_phase)
