"""Why a job ended without a result of its own, and whether a larger job could do better."""

import re
from typing import Any

from gcnbench.case import Case
from gcnbench.errors import one_line
from gcnbench.result import Result
from gcnbench.runner.cluster.launcher import Request
from gcnbench.runner.cluster.mailbox import Ticket

# Without cgroups, Slurm records a kill for memory as a plain failure; and without accounting it
# forgets a job within minutes. The job's log tells in both cases.
_MEMORY = re.compile(r"oom[-_]kill event|exceeded (job |step )?memory limit", re.I)
_TIME = re.compile(r"DUE TO TIME LIMIT|this job is timed-out")
_TIME_KEY = "hydra.launcher.timeout_min"


def verdict(ticket: Ticket, state: str, log: str, progress: dict[str, Any]) -> dict[str, Any]:
    """The status and the error of a result."""
    job = f"job {ticket.job_id}"
    if state == "OUT_OF_MEMORY" or _MEMORY.search(log):
        return {"status": "oom", "error": f"Slurm killed {job} for memory (hydra.launcher.mem_gb)"}
    if state == "TIMEOUT" or _TIME.search(log):
        if progress and "job_cpus" not in progress["machine"]:  # it says nothing of the case
            return {"status": "crashed", "error": f"{job} spent its time waiting for free cores"}
        limit = f"{_TIME_KEY}={ticket.request.minutes:g}"
        return {"status": "timeout", "error": f"{job} was killed for time ({limit})"}
    error = f"{job} was lost" + (f" ({state})" if state else "")
    if lines := log.strip().splitlines():
        error += f": {lines[-1]}"
    elif state == "FAILED" and not progress:
        error += ": it left no log; out has to be on a file system that the nodes share"
    return {"status": "crashed", "error": one_line(error)}


def outgrown(result: Result, case: Case, request: Request) -> bool:
    """Whether the result hit a limit of its job, not of its case, that is now higher."""
    if "job_id" not in result.machine:
        return False
    if result.status == "timeout" and _TIME_KEY in (result.error or ""):
        return request.minutes > result.machine["job_minutes"]
    at_own_limit = result.limit_bytes is not None and result.limit_bytes == case.limits.memory
    if result.status == "oom" and (result.phase == "graph" or not at_own_limit):
        return (request.memory or 0) > (result.machine["job_memory_bytes"] or 0)
    return False
