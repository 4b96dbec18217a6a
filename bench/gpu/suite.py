"""The GPU tests, with each outcome saved as it comes. This is also the pytest plugin that does so.

A CUDA error spoils every later call in its process, so pytest is started again after one.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from gcnbench.base.atomic import write_whole

ROOT = Path(__file__).resolve().parents[2]
VARIABLE = "BENCH_GPU_RECORD"
WAITING, UNFINISHED, FAILED = "waiting", "unfinished", "failed"


class Record:
    """The outcome of each test. `key` says with what code, and on what card."""

    def __init__(self, file: Path, key: str | None = None) -> None:
        self.file = file
        stored = json.loads(file.read_bytes()) if file.exists() else {}
        self.key = key or stored["key"]
        self.outcomes: dict[str, str] = stored["outcomes"] if stored.get("key") == self.key else {}

    def save(self, outcomes: dict[str, str]) -> None:
        self.outcomes |= outcomes
        content = {"key": self.key, "outcomes": self.outcomes}
        write_whole(self.file, json.dumps(content, indent=1).encode())

    def having(self, *outcomes: str) -> list[str]:
        return [test for test, outcome in self.outcomes.items() if outcome in outcomes]


class Suite:
    def __init__(self, folder: Path, key: str, arguments: list[str]) -> None:
        """`arguments` choose the tests."""
        self.folder, self.key, self.arguments = folder.absolute(), key, arguments

    def record(self) -> Record:
        return Record(self.folder / "outcomes.json", self.key)

    def run(self) -> None:
        """Those that have not passed. Failures are tried again once the rest have had a turn."""
        self.folder.mkdir(parents=True, exist_ok=True)
        again = self.record().having(FAILED, UNFINISHED)
        self._run_waiting()
        if again:
            self.record().save(dict.fromkeys(again, WAITING))
            self._run_waiting()

    def _run_waiting(self) -> None:
        env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        env[VARIABLE] = str(self.record().file)
        command = sys.executable, "-m", "pytest", "-q", "-p", __name__, *self.arguments
        self.record().save({})
        before = None
        while (now := self.record()).outcomes != before and (
            now.having(WAITING) or not now.outcomes
        ):
            before = now.outcomes
            with (self.folder / "pytest.log").open("ab") as log:
                subprocess.run(command, cwd=ROOT, env=env, stdout=log, stderr=log, check=False)


def pytest_configure(config: Any) -> None:
    config.pluginmanager.register(_Recorder(Record(Path(os.environ[VARIABLE]))))


class _Recorder:
    def __init__(self, record: Record) -> None:
        self.record = record

    def pytest_collection_finish(self, session: Any) -> None:
        self.session, known = session, self.record.outcomes
        if not session.testsfailed:  # or some file could not be imported
            self.record.save({i.nodeid: WAITING for i in session.items if i.nodeid not in known})
        session.items[:] = [item for item in session.items if known.get(item.nodeid) == WAITING]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.record.save({nodeid: UNFINISHED})  # which it stays if the process dies

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" or not report.passed:
            self.record.save({report.nodeid: report.outcome})
        if report.failed:  # now, since pytest's own summary may never come
            print(f"\n{report.nodeid}\n{report.longreprtext}", flush=True)
            if "CUDA error" in report.longreprtext or "[CUDA]" in report.longreprtext:
                self.session.shouldstop = "a CUDA error"
