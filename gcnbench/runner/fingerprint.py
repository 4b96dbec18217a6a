"""A hash of a user's graph file or folder, so that a changed file is read again."""

import hashlib
from itertools import islice
from pathlib import Path

from gcnbench.errors import UsageError

MOST_FILES = 500


def fingerprint(path: Path) -> str:
    try:
        if not path.is_dir():
            return "".join(path.suffixes) + _hash(path)
        found = sorted(islice(path.rglob("*"), MOST_FILES + 1))
        if len(found) > MOST_FILES:
            raise UsageError(
                f"graph.path={path} holds over {MOST_FILES} files; name a graph file, or the "
                "folder of one OGB data set"
            )
        return " ".join(f"{f.relative_to(path)}:{_hash(f)}" for f in found if f.is_file())
    except OSError as error:
        raise UsageError(f"graph.path={error.filename}: {error.strerror}") from error


def _hash(file: Path) -> str:
    if file.exists() and not file.is_file():
        raise UsageError(f"graph.path={file} is a pipe or a device; save the graph to a file")
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
