"""`out/jobs/`: how jobs and the submitting process talk. Each file has a single writer."""

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gcnbench.atomic import write_whole
from gcnbench.errors import UsageError
from gcnbench.result import Result
from gcnbench.runner.cluster.launcher import Request

JOBS = "jobs"
TICKET, PROGRESS, RESULT = ".ticket", ".progress", ".json"


@dataclass(frozen=True)
class Ticket:
    """What a later run needs to find a job again."""

    cluster: str
    job_id: str
    mark: str  # tells the job from a later one with the same id
    log: str
    request: Request
    slurm_clusters: str | None = None  # sbatch's --clusters


@dataclass(frozen=True)
class Delivery:
    result: Result
    warnings: list[str]


def run_name(case_id: str, repeat: int) -> str:
    return f"{case_id}-{repeat}"


class Mailbox:
    def __init__(self, out: Path) -> None:
        self.folder = out / JOBS

    def names(self, suffix: str) -> set[str]:
        return {file.stem for file in self.folder.glob(f"*{suffix}")}

    def write_ticket(self, name: str, ticket: Ticket) -> None:
        self._write(name + TICKET, asdict(ticket))

    def write_progress(self, name: str, machine: dict[str, Any], phase: str | None) -> None:
        self._write(name + PROGRESS, {"machine": machine, "phase": phase})

    def deliver(self, result: Result, warnings: list[str]) -> None:
        self._write(run_name(*result.key) + RESULT, {**vars(result), "warnings": warnings})

    def ticket(self, name: str) -> Ticket | None:
        try:
            data = self._read(name + TICKET)
            return Ticket(**{**data, "request": Request(**data["request"])})
        except (KeyError, TypeError):
            return None

    def progress(self, name: str) -> dict[str, Any]:
        """The node and the last phase; empty if the job has not started."""
        return self._read(name + PROGRESS)

    def delivery(self, name: str) -> Delivery | None:
        """None also for a damaged file, whose job then counts as lost."""
        data = self._read(name + RESULT)
        try:
            return Delivery(Result.from_dict(data), data.get("warnings", []))
        except UsageError:
            return None

    def last_activity(self, name: str, log: Path) -> str | None:
        """When the job last wrote a file, or else was submitted, as a result's `finished`."""
        files = log, self.folder / (name + PROGRESS), self.folder / (name + TICKET)
        times = [datetime.fromtimestamp(f.stat().st_mtime, UTC) for f in files if f.exists()]
        return max(times).isoformat(timespec="milliseconds") if times else None

    def clear(self, name: str) -> None:
        for suffix in TICKET, PROGRESS, RESULT:
            (self.folder / (name + suffix)).unlink(missing_ok=True)

    def _write(self, file: str, data: dict[str, Any]) -> None:
        write_whole(self.folder / file, json.dumps(data, allow_nan=False).encode() + b"\n")

    def _read(self, file: str) -> dict[str, Any]:
        try:
            data = json.loads((self.folder / file).read_bytes())
        except (OSError, ValueError):
            return {}
        return data if isinstance(data, dict) else {}
