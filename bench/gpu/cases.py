"""A part's results.jsonl. The store needs pydantic, which a bare node lacks."""

import json
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

from bench.gpu.workloads import plan
from gcnbench.base.atomic import write_whole
from gcnbench.harness.runner.machine import present_code
from gcnbench.harness.runner.plan import Planned, Settings
from gcnbench.harness.runner.runner import CaseRunner
from gcnbench.results.record import FAILURES, Result

Outcomes = dict[str, dict[str, Result]]  # by workload and engine


class Cases:
    def __init__(self, part: str, out: Path, cache: Path, gpu: str | None) -> None:
        """Without a `gpu` it is a rehearsal."""
        self.plan, self.gpu, self.code = plan(part, not gpu), gpu, present_code()
        self.file = out / part / "results.jsonl"
        lines = self.file.read_bytes().splitlines() if self.file.exists() else []
        self.rows = [Result.from_dict(json.loads(line)) for line in lines]
        command = "python -m bench.gpu" + " --rehearse" * (not gpu) + f" --only {part}"
        settings = Settings(out / part, cache, 2**40, None, 1, False, False, (), command)
        sweep_id = self.rows[0].sweep_id if self.rows else uuid.uuid4().hex
        self.runner = CaseRunner(settings, sweep_id, lambda text: print(text, file=sys.stderr))

    def stored(self, planned: Planned) -> Result | None:
        """Rows of other code or of another card stay in the file, but count for nothing."""
        wanted = (planned.case.id, 0, self.code), self.gpu
        return next((row for row in self.rows if (row.key, row.machine["gpu"]) == wanted), None)

    def outcomes(self) -> Outcomes:
        return {
            name: {result.engine: result for result in filter(None, map(self.stored, cases))}
            for name, cases in self.plan.items()
        }

    def run(self, names: list[str]) -> Iterator[tuple[str, Result]]:
        """Each result, once it is saved. Failures are tried again, but only after the rest."""
        runs = [(name, one, self.stored(one)) for name in names for one in self.plan[name]]
        runs = [run for run in runs if run[2] is None or run[2].status in FAILURES]
        for name, planned, earlier in sorted(runs, key=lambda run: run[2] is not None):
            self.file.parent.mkdir(parents=True, exist_ok=True)
            result = self.runner.run(planned, 0)
            result.machine["gpu"] = self.gpu  # a case that ends early has not named it
            rows = [row for row in self.rows if row is not earlier] + [result]
            write_whole(self.file, "".join(row.to_json() + "\n" for row in rows).encode())
            self.rows = rows
            yield name, result
