"""Run a case of `engine=distributed`: a child for each rank, and one outcome from all of them."""

import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gcnbench import procfs
from gcnbench.case import Case
from gcnbench.runner.resources import WORKER_BASELINE, memory_limit
from gcnbench.runner.supervise import Job, OnPhase, engine_environment, supervise_together

Outcome = dict[str, Any]

_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
ON_LOOPBACK = dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), _LOOPBACK)
_LARGEST = (
    "peak_cpu_bytes", "baseline_cpu_bytes", "live_cpu_bytes", "peak_gpu_bytes",
    "reserved_gpu_bytes", "setup_seconds", "disturbed",
)  # fmt: skip
_BY_RANK = "peak_cpu_bytes", "peak_gpu_bytes", "exchanged_bytes", "wait_seconds"
_OF_A_FAILURE = (
    "status", "phase", "error", "limit_bytes", "ulimit_bytes", "gpu_limit_bytes", "corrupt_graph",
    "libraries", "losses", "wall_seconds",
)  # fmt: skip


def is_distributed(case: Case) -> bool:
    """Not by its `workers` key, which a user's engine may have for another purpose."""
    engine = case.engine
    return engine.name == "distributed" or engine.target.startswith("gcnbench.engines.distributed")


def rank_count(case: Case) -> int:
    return case.engine.options.get("workers", 1) if is_distributed(case) else 1


@dataclass(frozen=True)
class Placement:
    """The ranks that one machine runs, of `total`, and the store where they find the others."""

    ranks: range
    total: int
    meeting: dict[str, Any]

    def jobs(self, case: Case, request: dict[str, Any]) -> list[Job]:
        count, jobs = len(self.ranks), []
        limit = shared_limit(case.limits.memory, count)
        network = ON_LOOPBACK if count == self.total else {}
        for place, rank in enumerate(self.ranks):
            threads = max(1, case.threads // count + (place < case.threads % count))
            own = {
                **request, "limit": limit, "threads": threads, "meeting": self.meeting,
                "rank": rank, "ranks": self.total, "local_rank": place, "local_ranks": count,
            }  # fmt: skip
            env = engine_environment(threads, case.engine.env) | network
            name = "gcnbench.distributed.rank.job:train"
            jobs.append(Job(name, own, case.limits.seconds, limit, case.engine.python, env))
        return jobs


def shared_limit(asked: int | None, ranks: int) -> int:
    """`limits.memory` for each of the ranks on this machine: together they fit what is free."""
    room = memory_limit(None)
    each = max(room - (ranks - 1) * WORKER_BASELINE, room // 4) // ranks
    return each if asked is None else min(asked, each)


def run_locally(case: Case, request: dict[str, Any], on_phase: OnPhase) -> Outcome:
    workers = rank_count(case)
    with _meeting_file() as file:
        jobs = Placement(range(workers), workers, {"file": file}).jobs(case, request)
        with supervise_together(jobs, on_phase) as outcomes:
            return {**merged(with_limits(outcomes, jobs)), "machines": 1}


# How a case's ranks are started. Under torchrun it is another function.
RUN_RANKS: ContextVar[Callable[[Case, dict[str, Any], OnPhase], Outcome]] = ContextVar(
    "run_ranks", default=run_locally
)


@contextmanager
def _meeting_file() -> Iterator[str]:
    if procfs.HAS_PROC:  # a file without a name is gone even after kill -9
        with tempfile.TemporaryFile() as file:
            yield f"/proc/{os.getpid()}/fd/{file.fileno()}"
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield str(Path(folder, "ranks"))


def with_limits(outcomes: list[Outcome], jobs: list[Job]) -> list[Outcome]:
    return [{"limit_bytes": job.limit, **one} for one, job in zip(outcomes, jobs, strict=True)]


def merged(outcomes: list[Outcome]) -> Outcome:
    """The result's fields. A rank that was stopped for another's failure has no status."""
    output = "".join(
        f"--- rank {rank} ---\n{one['output']}\n"
        for rank, one in enumerate(outcomes)
        if one.get("output")
    )
    failed = [rank for rank, one in enumerate(outcomes) if one.get("status", "ok") != "ok"]
    if failed:
        rank = min(failed, key=lambda rank: outcomes[rank].get("bystander", False))
        fields = {name: value for name, value in outcomes[rank].items() if name in _OF_A_FAILURE}
        if fields["status"] not in ("unsupported", "timeout"):  # these are no one rank's doing
            fields["error"] = f"rank {rank}: {fields['error']}"
        return {**fields, "workers": len(outcomes), "output": f"{fields['error']}\n{output}"}

    def of_each(name: str) -> list[Any]:
        return [one[name] for one in outcomes if one.get(name) is not None]

    fields = {name: value for name, value in outcomes[0].items() if name != "own_nodes"}
    return {
        **fields,
        **{name: max(of_each(name), default=None) for name in _LARGEST},
        **{f"rank_{name}": of_each(name) or None for name in _BY_RANK},
        "rank_nodes": of_each("own_nodes"),
        "exchanged_bytes": sum(of_each("exchanged_bytes")),
        "wait_seconds": statistics.fmean(of_each("wait_seconds")),
        "limit_bytes": max(of_each("limit_bytes")),
        "workers": len(outcomes),
    }
