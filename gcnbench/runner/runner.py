"""Turn one planned case into one result."""

from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from gcnbench.case import Case
from gcnbench.distributed.launcher import RUN_RANKS, is_distributed
from gcnbench.result import FAILURES, Result
from gcnbench.runner.graph_cache import GraphCache
from gcnbench.runner.machine import describe_machine
from gcnbench.runner.own_code import code_hash
from gcnbench.runner.plan import Planned, Settings
from gcnbench.runner.resources import memory_limit
from gcnbench.runner.supervise import Job, engine_environment, supervise

LOGGED = (*FAILURES, "oom", "timeout", "diverged")
OF_THE_MACHINE = "gpu", "libraries", "blas", "ulimit_bytes"


class CaseRunner:
    def __init__(self, settings: Settings, sweep_id: str, warn: Callable[[str], None]) -> None:
        self.settings, self.sweep_id, self.warn = settings, sweep_id, warn
        self.graphs = GraphCache(settings, warn)
        self.machine = describe_machine()
        self._noticed: set[str] = set()
        self._saved: set[str] = set()

    def run(self, planned: Planned, repeat: int, on_phase: Callable[[str], None]) -> Result:
        case = planned.case
        code = code_hash(case, self.settings.import_paths)  # the files may be edited meanwhile
        with self.graphs.lease(case):
            fields = self._attempt(case, on_phase)
            if fields.pop("corrupt_graph", False):
                self.warn(f"A cached graph is damaged ({fields['error']}). Making it again.")
                self.graphs.discard(self.graphs.file(case))
                fields = self._attempt(case, on_phase)
                fields.pop("corrupt_graph", None)
        output = fields.pop("output", "")
        fields.pop("bad_input", None)
        for notice in fields.pop("notices", ()):
            if notice not in self._noticed:
                self._noticed.add(notice)
                self.warn(f"{notice}.")
        if fields["status"] in LOGGED:
            fields["log"] = f"logs/{case.id}-{repeat}.log"
            (self.settings.out / "logs").mkdir(exist_ok=True)
            (self.settings.out / fields["log"]).write_text(output or fields["error"], "utf-8")
        return self.result(planned, repeat, **fields, code_hash=code)

    def _attempt(self, case: Case, on_phase: Callable[[str], None]) -> dict[str, Any]:
        on_phase("graph")
        graph = self.graphs.provide(case)
        if graph["status"] != "ok":
            return dict(graph)
        limit = memory_limit(case.limits.memory)
        request = {
            "case": asdict(case),
            "graph_file": str(self.graphs.file(case)),
            "limit": limit,
            "import_paths": self.settings.import_paths,
        }
        run = RUN_RANKS.get() if is_distributed(case) else _run_alone
        fields = {**graph, "phase": "setup", "limit_bytes": limit, **run(case, request, on_phase)}
        if fields["status"] == "diverged" and fields["phase"] == "train":
            fields |= _second_opinion(case, request, fields)
        if self.settings.save_arrays and "corrupt_graph" not in fields:
            self._save_arrays(case, request)
        return fields

    def _save_arrays(self, case: Case, request: dict[str, Any]) -> None:
        """In a child of its own, so that the copies are not charged to the engine."""
        file = self.settings.out / "arrays" / f"{case.id}.npz"
        current = case.id in self._saved or not code_hash(case, self.settings.import_paths)
        if file.exists() and current:
            return
        self._saved.add(case.id)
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
        seen = {name: fields.pop(name) for name in OF_THE_MACHINE if name in fields}
        if "code_hash" not in fields:
            fields["code_hash"] = code_hash(case, self.settings.import_paths)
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


def _second_opinion(case: Case, request: dict[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
    """The check saw only a small graph, so on this one the fault could still be the engine's."""
    request = {**request, "epoch": len(fields["losses"])}
    env = engine_environment(case.threads, {})
    name = "gcnbench.worker.divergence:second_opinion"
    opinion = supervise(Job(name, request, case.limits.seconds, env=env))
    status, error = opinion["status"], fields["error"]
    if status != "ok":
        return {"error": f"{error}; plain torch could not confirm it ({status})"}
    if opinion["overflows"]:
        return {"error": f"{error}, and it overflows in plain torch too"}
    return {"status": "incorrect", "error": f"{error}, but plain torch's stays finite"}
