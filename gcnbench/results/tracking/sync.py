"""What `gcnbench sync` works out about a folder: its store, and the files of its report."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gcnbench.base.errors import UsageError
from gcnbench.results.record import Result
from gcnbench.results.report.output import our_files
from gcnbench.results.tracking.tracker import note_store, noted_store
from gcnbench.results.uris import HIDDEN, Tracking, choose_tracking, sqlite_file, with_file


@contextmanager
def current_report(folder: Path, results: list[Result]) -> Iterator[list[Path]]:
    """The files of the folder's report if that has every result, as a killed sweep's has not, and
    otherwise of a new one. The folder may be read-only, so that one is made elsewhere."""
    files = our_files(folder)
    table = b"".join(file.read_bytes() for file in files if file.suffix == ".csv")
    if table and all(result.finished.encode() in table for result in results):
        yield files
        return
    from gcnbench.results.report.sweep import build_report  # `ui` has no need of Matplotlib

    with TemporaryDirectory() as elsewhere:
        yield build_report(results, Path(elsewhere)).files


def tracking_of(
    folder: Path,
    config: dict[str, Any],
    identity: str,
    keys: tuple[str | None, str | None],
    warn: Callable[[str], None],
) -> Tracking:
    """Where to log a folder, whose sweep or study has this stored config and this id.

    `keys` are tracking.uri and tracking.experiment, as far as the user gave them.
    """
    used, (uri, experiment) = config.get("tracking", {}), keys
    earlier = Tracking(used.get("uri", ""), used.get("experiment"), used.get("experiment_id"))
    tracking = choose_tracking(uri, experiment, earlier)
    if HIDDEN in tracking.uri:
        raise UsageError(
            f"tracking.uri={tracking.uri}: credentials are never stored; give it whole"
        )
    file = sqlite_file(tracking.uri)
    if uri or tracking.uri != earlier.uri or not file or file.is_absolute():
        return tracking
    # `file` is relative to the folder that the sweep ran from, which need not be this one.
    found = find_store(folder, file, str(config.get("out")), identity)
    if not found and used.get("enabled"):
        lost = f"{folder} was logged to {file} in the folder that it ran from, which is not found"
        if not file.exists():
            raise UsageError(
                f"{lost}; name that store with tracking.uri=sqlite:///PATH, or start a new one "
                f"here with tracking.uri={earlier.uri}"
            )
        warn(f"{lost}. Using the store in the working folder.")
    file = found or file.resolve()
    note_store(folder, file)
    return replace(tracking, uri=with_file(tracking.uri, file))


def find_store(folder: Path, file: Path, typed_out: str, identity: str) -> Path | None:
    """The store that has the sweep or study of this id, or else the one that it was meant for.

    `file` and `typed_out` are the store and the folder as the sweep named them.
    """
    folder, typed, noted = folder.resolve(), Path(typed_out), noted_store(folder)
    places = [folder, *folder.parents, Path.cwd()]
    traceable = not typed.is_absolute() and ".." not in typed.parts
    starts = [place for place in places if traceable and (place / typed).resolve() == folder]
    traced = [(place / file).resolve() for place in starts]
    # A project that was copied whole has its own store, and the note names the original's.
    likely = traced + ([noted] if noted else [])
    for store in [*likely, *(place / file for place in places)]:
        if _holds(store, identity):
            return store.resolve()
    # One that is missing is made again only where two signs agree.
    signs = [*{*traced}, noted, file.resolve()]
    agreed = [store for store in likely if signs.count(store) > 1]
    return next(chain(filter(os.path.isfile, likely), agreed), None)


def _holds(store: Path, identity: str) -> bool:
    query = "SELECT 1 FROM tags WHERE key IN ('sweep_id', 'study_id') AND value = ?"
    try:
        with closing(sqlite3.connect(f"{store.resolve().as_uri()}?mode=ro", uri=True)) as database:
            return database.execute(query, [identity]).fetchone() is not None
    except sqlite3.Error:
        return False
