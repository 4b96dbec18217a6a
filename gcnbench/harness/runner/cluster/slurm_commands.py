"""squeue, sacct and scancel. `clusters` is Slurm's option; None is the local cluster."""

import os
import re
import subprocess
from collections.abc import Iterable
from typing import NamedTuple

from gcnbench.base.errors import one_line
from gcnbench.base.units import parse_bytes

# A user's defaults for these programs could hide our jobs.
_DEFAULTS = ("SQUEUE_", "SCANCEL_", "SACCT_", "SLURM_CLUSTERS")


class JobInfo(NamedTuple):
    job_id: str
    state: str
    reason: str
    name: str


def listed_jobs(clusters: str | None) -> list[JobInfo]:
    """All of the user's, those that have just ended included."""
    flags = "--noheader", "--array", "--all", "--states=all", f"--user={os.getuid()}"
    return _rows(_call("squeue", clusters, *flags, "--format=%i|%T|%r|%j"))


def accounted_jobs(clusters: str | None, job_ids: Iterable[str]) -> list[JobInfo]:
    """Nothing if the cluster keeps no accounts."""
    arrays = ",".join({job_id.partition("_")[0] for job_id in job_ids})
    flags = "--noheader", "--parsable2", "--allocations", "--format=JobID,State,Reason,JobName"
    try:
        return _rows(_call("sacct", clusters, *flags, f"--jobs={arrays}"))
    except OSError:
        return []


def allocated_memory(job_id: str) -> int | None:
    """Of a running job. None if Slurm does not answer, or does not allocate memory."""
    flags = "--noheader", "--states=running", "--Format=tres-alloc:1000"
    try:
        resources = _call("squeue", None, *flags, f"--jobs={job_id}")
    except OSError:
        return None
    found = re.search(r"\bmem=([\d.]+[KMGT])", resources)
    return parse_bytes(found[1]) if found else None


def cancel_jobs(clusters: str | None, name: str, job_ids: Iterable[str]) -> None:
    _call("scancel", clusters, "--quiet", f"--name={name}", *job_ids)


def _rows(output: str) -> list[JobInfo]:
    return [JobInfo(*line.split("|", 3)) for line in output.splitlines() if line.count("|") >= 3]


def _call(program: str, clusters: str | None, *words: str) -> str:
    env = {name: value for name, value in os.environ.items() if not name.startswith(_DEFAULTS)}
    command = [program, *([f"--clusters={clusters}"] if clusters else []), *words]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", env=env)
    if done.returncode:
        raise OSError(one_line(done.stderr))
    return done.stdout
