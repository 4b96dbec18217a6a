"""Both ends of the pipe to the child that runs MLflow.

The child answers a request with `value` or `error`. Before that, it may send `warning`, `refused`,
and `alive` or `slow` to have the parent wait longer.
"""

import gc
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from gcnbench.base.errors import one_line
from gcnbench.harness.process.bootstrap import Channel, on_parent_death
from gcnbench.harness.process.child import Child
from gcnbench.results.record import Result
from gcnbench.results.tracking.links import FIGURE
from gcnbench.results.tracking.overview import overview_of
from gcnbench.results.uris import Tracking, scrub

START_SECONDS = 120  # importing MLflow, or creating a store, on a slow disk
SILENCE_SECONDS = 12
LAST_SECONDS = 5
QUIET_MLFLOW = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
_ENVIRONMENT = QUIET_MLFLOW | {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_ENABLE_ASYNC_LOGGING": "false",  # a queue would die with the child
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # with its password, into the child's log
}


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

    def log(self, results: list[Result]) -> int:
        """Log what the store lacks, and return how many results that was."""
        return self.call("log", results=[vars(result) for result in results])

    def begin(self, sweep_id: str) -> None:
        """Show the sweep as running, without its earlier figures, until `attach` or `abandon`."""
        self.call("begin", sweep_id=sweep_id)

    def abandon(self) -> None:
        if self._child:
            self.call("abandon")

    def retire(self, results: list[Result]) -> None:
        """Delete the runs of results that the folder has dropped, unless another logged them."""
        self.call("retire", results=[vars(result) for result in results])

    def attach(self, results: list[Result], files: list[Path]) -> list[str]:
        """Attach the files and a figure to each sweep's parent run. Returns the names of those."""
        if not results:
            return []
        # Matplotlib loads only after the timing.
        from gcnbench.results.tracking.figure import time_figure

        sweeps = list(dict.fromkeys(result.sweep_id for result in results))
        with TemporaryDirectory() as folder:
            figure = Path(folder, FIGURE)
            figure.write_bytes(time_figure(results).render()["png"])
            paths, overview = [str(file) for file in (figure, *files)], overview_of(results, files)
            return self.call("attach", sweeps=sweeps, files=paths, overview=overview)

    def log_study(self, study: dict[str, Any], files: list[Path]) -> bool:
        """Whether the store lacked it."""
        return self.call("log_study", study=study, files=[str(file) for file in files])

    def call(self, method: str, **arguments: Any) -> Any:
        try:
            if self._child is None:
                child = Child(f"{__name__}:serve", env=_ENVIRONMENT)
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

    def close(self) -> None:
        self._child = None
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def serve(channel: Channel) -> None:
    """The child's end."""
    gc.disable()  # MLflow imports 2,000 modules, which the collector would go over again and again
    from gcnbench.results.tracking.service import Service

    service = None
    try:
        request = channel.receive()
        channel.send(alive=True)
        service = Service(channel, Tracking(**request["tracking"]), request["out"])
        gc.freeze()
        gc.enable()
        _outlive_the_parent_briefly()
        channel.send(value=None)
        while request := channel.receive():
            channel.send(value=getattr(service, request.pop("method"))(**request))
    except BrokenPipeError:
        pass
    except Exception as error:
        channel.send(error=f"{type(error).__name__}: {error}")
        return
    if service:  # the parent is gone
        service.abandon()


def _outlive_the_parent_briefly() -> None:
    """For long enough to record that its sweep was killed, but not to wait for a silent store."""
    if sys.platform == "linux" and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGHUP, lambda *_: signal.alarm(LAST_SECONDS))
        on_parent_death(signal.SIGHUP)
