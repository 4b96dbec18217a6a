"""Start the processes of a case, one for each rank, and make one outcome of theirs."""

import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from gcnbench.base import procfs
from gcnbench.base.resources import memory_limit
from gcnbench.harness.case import Case
from gcnbench.harness.process.outcome import Cause, Outcome
from gcnbench.harness.process.supervise import (
    Job,
    OnPhase,
    engine_environment,
    supervise,
    supervise_together,
)

TRAIN, TRAIN_RANK = "gcnbench.harness.worker.jobs:train", "gcnbench.harness.ranks.job:train"
_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
ON_LOOPBACK = dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), _LOOPBACK)
# Left to itself, glibc keeps freed arrays of up to 32 MiB, which can nearly double a rank's peak.
# Huge pages make it cheaper to take them anew. `engine.env` can replace either.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**20), "THP_MEM_ALLOC_ENABLE": "1"}
_LARGEST = (
    "peak_cpu_bytes", "baseline_cpu_bytes", "live_cpu_bytes", "peak_gpu_bytes",
    "reserved_gpu_bytes", "setup_seconds", "disturbed", "limit_bytes",
)  # fmt: skip
_BY_RANK = "peak_cpu_bytes", "peak_gpu_bytes", "exchanged_bytes", "wait_seconds"
_OF_A_FAILURE = (
    "phase", "limit_bytes", "ulimit_bytes", "gpu_limit_bytes", "libraries", "losses",
    "wall_seconds",
)  # fmt: skip
# A rank is blamed for these only if no other has a cause of its own.
_INNOCENCE: dict[Cause | None, int] = {Cause.BYSTANDER: 1, Cause.CUT_SHORT: 2}


class RankLauncher:
    """Starts every rank on this machine. An ordinary case is simply one process."""

    def run(self, case: Case, request: dict[str, Any], on_phase: OnPhase) -> Outcome:
        """`request` is what each process needs to know: the case, and where its files are."""
        if case.engine.distributed:
            return self.run_ranks(case, request, on_phase)
        limit = memory_limit(case.limits.memory)
        env = engine_environment(case.threads, case.engine.env)
        job = Job(TRAIN, request, case.limits.seconds, limit, case.engine.python, env)
        return supervise(job, on_phase)

    def run_ranks(self, case: Case, request: dict[str, Any], on_phase: OnPhase) -> Outcome:
        with _rendezvous_file() as file:
            jobs = rank_jobs(case, request, range(case.ranks), case.ranks, {"file": file})
            with supervise_together(jobs, on_phase) as outcomes:
                return merge_ranks(outcomes).with_defaults(machines=1)


LOCAL = RankLauncher()


def rank_jobs(
    case: Case, request: dict[str, Any], ranks: range, world_size: int, rendezvous: dict[str, Any]
) -> list[Job]:
    """For the `ranks` that this machine runs, which share its threads and its free memory.

    `rendezvous` names the store in which all `world_size` ranks find each other.
    """
    count, jobs = len(ranks), []
    limit = memory_limit(case.limits.memory, count)
    network = ON_LOOPBACK if count == world_size else {}
    for local_rank, rank in enumerate(ranks):
        threads = max(1, case.threads // count + (local_rank < case.threads % count))
        own = {
            **request,
            "threads": threads,
            "rendezvous": rendezvous,
            "rank": rank,
            "ranks": world_size,
            "local_rank": local_rank,
            "local_ranks": count,
        }
        env = _ALLOCATOR | engine_environment(threads, case.engine.env) | network
        jobs.append(Job(TRAIN_RANK, own, case.limits.seconds, limit, case.engine.python, env))
    return jobs


@contextmanager
def _rendezvous_file() -> Iterator[str]:
    if procfs.HAS_PROC:  # a file without a name is gone even after kill -9
        with tempfile.TemporaryFile() as file:
            yield f"/proc/{os.getpid()}/fd/{file.fileno()}"
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield str(Path(folder, "ranks"))


def merge_ranks(outcomes: list[Outcome]) -> Outcome:
    """The outcome of a case, from those of all its ranks in order."""
    merged = _finished(outcomes) if all(one.ok for one in outcomes) else _failed(outcomes)
    return merged.with_defaults(workers=len(outcomes))


def _finished(outcomes: list[Outcome]) -> Outcome:
    def of_each(name: str) -> list[Any]:
        values = (one.measurements.get(name) for one in outcomes)
        return [value for value in values if value is not None]

    measurements = {
        **outcomes[0].measurements,
        **{name: max(of_each(name), default=None) for name in _LARGEST},
        **{f"rank_{name}": of_each(name) or None for name in _BY_RANK},
        "rank_nodes": of_each("own_nodes"),
        "exchanged_bytes": sum(of_each("exchanged_bytes")),
        "wait_seconds": statistics.fmean(of_each("wait_seconds")),
    }
    del measurements["own_nodes"]
    return Outcome(measurements=measurements)


def _failed(outcomes: list[Outcome]) -> Outcome:
    """That of the first rank that is to blame, with the output of all."""
    failures = [(rank, one) for rank, one in enumerate(outcomes) if not one.ok]
    rank, failure = min(failures, key=lambda item: _INNOCENCE.get(item[1].cause, 0))
    if failure.status not in ("unsupported", "timeout"):  # these are no one rank's doing
        failure = replace(failure, error=f"rank {rank}: {failure.error}")
    logs = (f"--- rank {k} ---\n{one.output}\n" for k, one in enumerate(outcomes) if one.output)
    kept = {name: value for name, value in failure.measurements.items() if name in _OF_A_FAILURE}
    return replace(failure, measurements=kept, output=f"{failure.error}\n{''.join(logs)}")
