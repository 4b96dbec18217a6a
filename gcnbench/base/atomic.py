"""Write a file under another name and then rename it, so that a kill leaves the old one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(file: Path, unfinished: Path | None = None) -> Iterator[Path]:
    """Gives the path to write to. Whatever is there afterwards becomes `file`.

    Writers that share a folder without a lock each pass an `unfinished` of their own.
    """
    unfinished = unfinished or file.with_name(f".{file.name}.part")
    try:
        yield unfinished
        if unfinished.exists():
            unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)


def write_whole(file: Path, content: bytes) -> None:
    with replacing(file) as unfinished, unfinished.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
