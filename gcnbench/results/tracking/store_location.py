"""Which file a relative SQLite URI meant, once the working folder is another."""

import os
import sqlite3
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

from gcnbench.atomic import write_whole

NOTE = ".mlflow-store"  # not a field of the results, which get published


def noted_store(out: Path) -> Path | None:
    try:
        text = (out / NOTE).read_bytes()
    except OSError:
        return None
    return Path(os.fsdecode(text)) if text else None


def note_store(out: Path, file: Path) -> None:
    with suppress(OSError):  # `sync` also reads folders that it cannot write
        write_whole(out / NOTE, os.fsencode(file.resolve()))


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
