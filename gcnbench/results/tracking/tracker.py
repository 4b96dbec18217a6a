"""Tracking for a sweep or a study, which must go on whatever the store does."""

import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from gcnbench.base.atomic import write_whole
from gcnbench.results.record import Result
from gcnbench.results.tracking.connection import Connection, TrackingError
from gcnbench.results.tracking.places import STOPPED
from gcnbench.results.uris import Tracking, choose_tracking, redact, sqlite_file, sqlite_uri

# Holds the path that a relative SQLite URI meant. The results do not, since they get published.
NOTE = ".mlflow-store"


class Tracker:
    """Does nothing without a `tracking`. A failing store costs one warning and is left alone."""

    def __init__(self, tracking: Tracking | None, warn: Callable[[str], None], out: Path) -> None:
        self._connection = Connection(tracking, warn, out) if tracking else None
        self._warn, self._out, self._failed = warn, out, False
        self._begun = False
        if tracking and (file := sqlite_file(tracking.uri)) and not file.is_absolute():
            earlier = noted_store(out)
            if earlier and os.path.isfile(earlier) and not os.path.isfile(file):
                key = shlex.quote(f"tracking.uri={sqlite_uri(earlier)}")
                warn(
                    f"{out} was logged to {earlier}, and is logged again to a new store, {file}. "
                    f"To keep to the first, add {key}"
                )
            note_store(out, file)

    def begin(self, sweep_id: str) -> None:
        """Before a case runs. The folder notes it too, so that a later `sync` can tell a sweep
        that was stopped from one that only lost its store."""
        if not self._begun:
            self._begun = True
            (self._out / STOPPED).touch()
            self._try(Connection.begin, sweep_id)

    def complete(self) -> None:
        """The sweep has run its last case."""
        (self._out / STOPPED).unlink(missing_ok=True)

    def log(self, results: list[Result]) -> None:
        self._try(Connection.log, results)

    def retire(self, results: list[Result]) -> None:
        self._try(Connection.retire, results)

    def attach(self, results: list[Result], files: list[Path]) -> list[str]:
        """Returns the names under which MLflow lists the sweep."""
        return self._try(Connection.attach, results, files) or []

    def log_study(self, study: dict[str, Any], files: list[Path]) -> None:
        self._try(Connection.log_study, study, files)

    def _try(self, method: Callable[..., object], *arguments: object) -> Any:
        if self._connection is None or self._failed:
            return None
        try:
            return method(self._connection, *arguments)
        except TrackingError as error:
            self._failed, tracking = True, self._connection.tracking
            self._warn(
                f"Cannot log to {redact(tracking.uri)} ({error}). The sweep goes on; "
                f"catch up later with: {_command(tracking, 'sync', str(self._out))}"
            )
            return None

    def hint(self) -> str | None:
        """The command to run next."""
        if self._connection is None:
            return None
        tracking = self._connection.tracking
        if self._failed or self._connection.refused:
            sync = _command(tracking, "sync", str(self._out))
            return f"MLflow lacks results. To log them: {sync}"
        return f"MLflow: {_command(tracking, 'ui')}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._connection:
            with self._connection:
                self._try(Connection.abandon)


def _command(tracking: Tracking, *words: str) -> str:
    uri, experiment, default = tracking.uri, tracking.experiment, choose_tracking()
    keys = [f"tracking.uri={redact(uri)}"] * (uri != default.uri)
    keys += [f"tracking.experiment={experiment}"] * (experiment != default.experiment)
    return shlex.join(["gcnbench", *words, *keys])


def noted_store(out: Path) -> Path | None:
    try:
        text = (out / NOTE).read_bytes()
    except OSError:
        return None
    return Path(os.fsdecode(text)) if text else None


def note_store(out: Path, file: Path) -> None:
    with suppress(OSError):  # `sync` also reads folders that it cannot write
        write_whole(out / NOTE, os.fsencode(file.resolve()))
