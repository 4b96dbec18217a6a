"""Take what jobs left into the sweep's results, and make a result for a job that left none.

Only the submitting process does this, so results.jsonl and MLflow have a single writer.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from gcnbench.base.errors import one_line
from gcnbench.harness.runner.cluster.job import Task, job_facts
from gcnbench.harness.runner.cluster.job_directory import (
    JobDirectory,
    JobRecord,
    JobResult,
    run_name,
)
from gcnbench.harness.runner.runner import log_name
from gcnbench.harness.runner.session import Session
from gcnbench.harness.source import source_hash
from gcnbench.results.record import NO_NODE, Result

# Without cgroups, Slurm records a kill for memory as a plain failure; and without accounting it
# forgets a job within minutes. The job's log tells in both cases.
_KILLED_FOR_MEMORY = re.compile(r"oom[-_]kill event|exceeded (job |step )?memory limit", re.I)
_KILLED_FOR_TIME = re.compile(r"DUE TO TIME LIMIT|this job is timed-out")
_TIME_KEY = "hydra.launcher.timeout_min"


def store_job_result(session: Session, job: JobResult, left_over: bool) -> Result:
    """Store a result, and only then remove its job's files. Returns what is now stored.

    A job that is left over from an earlier run may be older than the stored row. One that this
    run submitted is newer, whatever its node's clock says."""
    # A run that was killed before it stored anything had another id.
    result = replace(job.result, sweep_id=session.sweep_id)
    old = session.store.results.get(result.key)
    if old is None or not left_over or result.finished > old.finished:
        session.store.add(result, measured=not left_over or result.code == session.resume.code)
    JobDirectory(session.settings.out).clear(run_name(result.case_id, result.repeat))
    for warning in job.warnings:
        session.display.warn_once(warning)
    return session.store.results[result.key]


def result_of_ended_job(session: Session, task: Task, record: JobRecord, state: str) -> JobResult:
    """The job's own, unless it wrote none or took Slurm's kill for a crash."""
    directory = JobDirectory(session.settings.out)
    try:
        log = Path(record.log).read_text(errors="replace")
    except OSError:
        log = ""
    progress, own = directory.read_progress(task.name), directory.read_result(task.name)
    status, error = _diagnose(record, state, log, progress)
    if own and (own.result.status != "crashed" or status == "crashed"):
        return own
    # After the child's output, if the job has stored that.
    stored = own.result.log if own else None
    source = source_hash()
    name = stored or log_name(task.planned.case, task.repeat, source)
    file = session.runner.write_log(name, log or error, append=bool(stored))
    fields = {"status": status, "error": error, "phase": progress.get("phase"), "log": file}
    result = session.runner.result(task.planned, task.repeat, **fields, source=source)
    facts = job_facts(record.job_id, record.request)
    machine = progress.get("machine") or {**result.machine, **NO_NODE, **facts}
    finished = directory.last_activity(task.name, Path(record.log)) or result.finished
    return JobResult(replace(result, machine=machine, finished=finished), [])


def _diagnose(record: JobRecord, state: str, log: str, progress: dict[str, Any]) -> tuple[str, str]:
    """Why a job ended, as the status and the error of a result."""
    job = f"job {record.job_id}"
    if state == "OUT_OF_MEMORY" or _KILLED_FOR_MEMORY.search(log):
        return "oom", f"Slurm killed {job} for memory (hydra.launcher.mem_gb)"
    if state == "TIMEOUT" or _KILLED_FOR_TIME.search(log):
        if progress and "job_cpus" not in progress["machine"]:  # it says nothing of the case
            return "crashed", f"{job} spent its time waiting for free cores"
        return "timeout", f"{job} was killed for time ({_TIME_KEY}={record.request.minutes:g})"
    error = f"{job} was lost" + (f" ({state})" if state else "")
    if lines := log.strip().splitlines():
        error += f": {lines[-1]}"
    elif state == "FAILED" and not progress:
        error += ": it left no log; out has to be on a file system that the nodes share"
    return "crashed", one_line(error)


def job_limit_was_raised(result: Result, task: Task) -> bool:
    """Whether the result hit a limit of its job, not of its case, that is higher for this task."""
    if "job_id" not in result.machine:
        return False
    if result.status == "timeout" and _TIME_KEY in (result.error or ""):
        return task.request.minutes > result.machine["job_minutes"]
    own_limit = task.planned.case.limits.memory
    at_own_limit = own_limit is not None and result.limit_bytes == own_limit
    cramped = result.status == "oom" or result.used_disk
    if cramped and (result.phase == "graph" or not at_own_limit):
        return (task.request.memory or 0) > (result.machine["job_memory_bytes"] or 0)
    return False
