"""`out/jobs/`: how jobs and the submitting process talk. Each file has a single writer."""

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gcnbench.base.atomic import write_whole
from gcnbench.base.errors import UsageError
from gcnbench.harness.config.job_requests import Request
from gcnbench.results.record import Result

# A job's three files. Their suffixes and keys are a stored format, which later releases read.
RECORD, PROGRESS, RESULT = ".ticket", ".progress", ".json"


@dataclass(frozen=True)
class JobRecord:
    """Written on submitting a job, so that a later run can find it again."""

    cluster: str
    job_id: str
    mark: str  # tells it from a later job with the same id: Slurm's job name, or submitit's folder
    log: str
    request: Request
    slurm_clusters: str | None = None  # sbatch's --clusters


@dataclass(frozen=True)
class JobResult:
    result: Result
    warnings: list[str]


def run_name(case_id: str, repeat: int) -> str:
    return f"{case_id}-{repeat}"


class JobDirectory:
    """Every `name` is a `run_name`."""

    def __init__(self, out: Path) -> None:
        self.folder = out / "jobs"

    def names(self, suffix: str) -> set[str]:
        return {file.stem for file in self.folder.glob(f"*{suffix}")}

    def write_record(self, name: str, record: JobRecord) -> None:
        self._write(name + RECORD, asdict(record))

    def write_progress(self, name: str, machine: dict[str, Any], phase: str | None) -> None:
        self._write(name + PROGRESS, {"machine": machine, "phase": phase})

    def write_result(self, result: Result, warnings: list[str]) -> None:
        self._write(
            run_name(result.case_id, result.repeat) + RESULT, {**vars(result), "warnings": warnings}
        )

    def read_record(self, name: str) -> JobRecord | None:
        try:
            data = self._read(name + RECORD)
            return JobRecord(**{**data, "request": Request(**data["request"])})
        except (KeyError, TypeError):
            return None

    def read_progress(self, name: str) -> dict[str, Any]:
        """The node and the last phase; empty if the job has not started."""
        return self._read(name + PROGRESS)

    def read_result(self, name: str) -> JobResult | None:
        """None also for a damaged file, whose job then counts as lost."""
        from gcnbench.results.validation import parse_result  # it would double a job's start-up

        data = self._read(name + RESULT)
        try:
            return JobResult(parse_result(data), data.get("warnings", []))
        except UsageError:
            return None

    def final_results(self) -> dict[str, JobResult]:
        """All but the crashes. Only the end of its job shows whether Slurm caused a crash."""
        found = {name: self.read_result(name) for name in sorted(self.names(RESULT))}
        return {name: one for name, one in found.items() if one and one.result.status != "crashed"}

    def last_activity(self, name: str, log: Path) -> str | None:
        """When the job last wrote a file, or else was submitted, as a result's `finished`."""
        files = log, self.folder / (name + PROGRESS), self.folder / (name + RECORD)
        times = [datetime.fromtimestamp(f.stat().st_mtime, UTC) for f in files if f.exists()]
        return max(times).isoformat(timespec="milliseconds") if times else None

    def clear(self, name: str) -> None:
        for suffix in RECORD, PROGRESS, RESULT:
            (self.folder / (name + suffix)).unlink(missing_ok=True)

    def _write(self, file: str, data: dict[str, Any]) -> None:
        write_whole(self.folder / file, json.dumps(data, allow_nan=False).encode() + b"\n")

    def _read(self, file: str) -> dict[str, Any]:
        try:
            data = json.loads((self.folder / file).read_bytes())
        except (OSError, ValueError):
            return {}
        return data if isinstance(data, dict) else {}
