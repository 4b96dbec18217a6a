"""Creating and checking the embedded store, in the ways that MLflow itself does not."""

import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient

from gcnbench.base.atomic import write_whole
from gcnbench.results.tracking.places import artifact_folder
from gcnbench.results.uris import sqlite_uri

LOCKED_SECONDS = 5


def prepare(file: Path, before_slow_work: Callable[[], None]) -> None:
    """Create the store if need be, and fail now if it cannot be written."""
    if not _is_made(file):
        before_slow_work()
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_name(file.name + ".lock")):
            if not _is_made(file):
                _create(file)
    with closing(sqlite3.connect(file, timeout=LOCKED_SECONDS, isolation_level=None)) as store:
        store.execute("BEGIN EXCLUSIVE")
        store.execute("UPDATE experiments SET name = name WHERE experiment_id = 0")
        store.execute("ROLLBACK")


def _is_made(file: Path) -> bool:
    return file.exists() and file.stat().st_size > 0


def _create(file: Path) -> None:
    """Under another name first: a store whose first migration was killed never opens again."""
    unfinished = file.with_name(file.name + ".new")
    for leftover in unfinished, unfinished.with_name(unfinished.name + "-journal"):
        leftover.unlink(missing_ok=True)
    MlflowClient(sqlite_uri(unfinished)).search_experiments(max_results=1)
    write_whole(file, unfinished.read_bytes())  # a copy, since MLflow keeps its file open
    with suppress(OSError):
        unfinished.unlink()


def follow_move(file: Path, experiment_id: str, old: str) -> None:
    """MLflow stores artifact paths as absolute. Point them at where the store is now."""
    new = artifact_folder(file).as_uri()
    with closing(sqlite3.connect(file, timeout=LOCKED_SECONDS)) as store, store:
        for table, column in ("experiments", "artifact_location"), ("runs", "artifact_uri"):
            store.execute(
                f"UPDATE {table} SET {column} = replace({column}, ?, ?) WHERE experiment_id = ?",
                (old, new, experiment_id),
            )
