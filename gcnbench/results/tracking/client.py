"""The parent's side of tracking. A failing store costs one warning and is then left alone."""

import os
import shlex
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from gcnbench.child import Child
from gcnbench.errors import one_line
from gcnbench.result import Result
from gcnbench.results.tracking.store_location import note_store, noted_store
from gcnbench.uris import Tracking, choose_tracking, redact, scrub, sqlite_file, sqlite_uri

START_SECONDS = 120  # importing MLflow, or creating a store, on a slow disk
SILENCE_SECONDS = 12
QUIET_MLFLOW = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0"}
SYNCHRONOUS = {"MLFLOW_ENABLE_ASYNC_LOGGING": "false"}  # a queue would die with the child


class TrackingError(Exception):
    """The store cannot be used. The message holds no credentials."""


class Connection:
    """Calls the methods of `service.Service` in a child, for the results in the folder `out`."""

    def __init__(
        self, tracking: Tracking, warn: Callable[[str], None], out: Path | None = None
    ) -> None:
        self.tracking, self.warn, self.out = tracking, warn, out
        self.refused = 0  # results that the store would not take
        self._child: Child | None = None
        self._stack = ExitStack()

    def call(self, method: str, **arguments: Any) -> Any:
        try:
            if self._child is None:
                env = QUIET_MLFLOW | IMPATIENT | SYNCHRONOUS
                child = Child("gcnbench.results.tracking.service:serve", env=env)
                self._child = self._stack.enter_context(child)
                opening = {"tracking": vars(self.tracking), "out": self.out and str(self.out)}
                self._exchange(self._child, opening, START_SECONDS)
            return self._exchange(self._child, {"method": method, **arguments}, SILENCE_SECONDS)
        except BaseException:
            self.close()  # a later call starts afresh, and completes what was half done
            raise

    def _exchange(self, child: Child, request: dict[str, Any], seconds: float) -> Any:
        child.send(request)
        while True:
            try:
                reply = child.receive(seconds)
            except TimeoutError:
                raise TrackingError(f"no answer in {seconds:g} s") from None
            if reply is None:
                reply = {"error": "MLflow ended: " + "".join(child.log().splitlines()[-1:])}
            if "error" in reply:
                raise TrackingError(one_line(scrub(reply["error"], self.tracking.uri), 240))
            if "value" in reply:
                return reply["value"]
            if "warning" in reply:
                self.warn(reply["warning"])
            if "refused" in reply:
                self.refused += 1
                if self.refused == 1:
                    cause = one_line(scrub(reply["refused"], self.tracking.uri), 240)
                    self.warn(f"MLflow refused {cause}. The other cases are still sent.")
            seconds = START_SECONDS if reply.get("slow") else SILENCE_SECONDS

    def log(self, results: list[Result]) -> int:
        """Log what the store lacks, and return how many results that was."""
        return self.call("log", results=[vars(result) for result in results])

    def retire(self, results: list[Result]) -> None:
        """Delete the runs of results that the folder has dropped, unless another logged them."""
        if results:
            self.call("retire", results=[vars(result) for result in results])

    def attach(self, results: list[Result], files: list[Path]) -> None:
        """Attach the files to one run of each sweep."""
        sweeps = list({result.sweep_id for result in results})
        self.call("attach", sweeps=sweeps, files=[str(file) for file in files])

    def log_study(self, study: dict[str, Any], files: list[Path]) -> bool:
        """Whether the store lacked it."""
        return self.call("log_study", study=study, files=[str(file) for file in files])

    def close(self) -> None:
        self._child = None
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Tracker(Connection):
    """A connection for a sweep, which must go on whatever the store does."""

    def __init__(self, tracking: Tracking | None, warn: Callable[[str], None], out: Path) -> None:
        super().__init__(tracking or Tracking("", ""), warn, out)
        self.enabled, self.failed = tracking is not None, False
        if (file := sqlite_file(self.tracking.uri)) and not file.is_absolute():
            earlier = noted_store(out)
            if earlier and os.path.isfile(earlier) and not os.path.isfile(file):
                key = shlex.quote(f"tracking.uri={sqlite_uri(earlier)}")
                warn(
                    f"{out} was logged to {earlier}, and is logged again to a new store, {file}. "
                    f"To keep to the first, add {key}"
                )
            note_store(out, file)

    def call(self, method: str, **arguments: Any) -> Any:
        if self.enabled and not self.failed:
            try:
                return super().call(method, **arguments)
            except TrackingError as error:
                self.failed = True
                self.warn(
                    f"Cannot log to {redact(self.tracking.uri)} ({error}). The sweep goes on; "
                    f"catch up later with: {self._command('sync', str(self.out))}"
                )
        return None

    def _command(self, *words: str) -> str:
        uri, experiment, default = self.tracking.uri, self.tracking.experiment, choose_tracking()
        keys = [f"tracking.uri={redact(uri)}"] * (uri != default.uri)
        keys += [f"tracking.experiment={experiment}"] * (experiment != default.experiment)
        return shlex.join(["gcnbench", *words, *keys])

    def hint(self) -> str | None:
        if self.failed or self.refused:
            return f"MLflow lacks results. To log them: {self._command('sync', str(self.out))}"
        return f"MLflow: {self._command('ui')}" if self.enabled else None
