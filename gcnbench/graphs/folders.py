"""Which files of a folder count as input. Standard library only, since the parent hashes them."""

import os
import re
from pathlib import Path

from gcnbench.base.errors import UsageError

MAX_FILES = 10_000


def folder_files(folder: Path) -> dict[str, Path]:
    """The visible files at any depth, sorted by their names within the folder."""
    found: dict[str, Path] = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = filter(is_visible, folders)
        for file in (Path(parent, name) for name in names if is_visible(name)):
            found[file.relative_to(folder).as_posix()] = file
        if len(found) > MAX_FILES:
            raise UsageError(
                f"{folder}: the folder holds over {MAX_FILES:,} files; name the graph's own file, "
                "or the folder of one OGB data set"
            )
    return dict(sorted(found.items()))


def is_visible(name: str) -> bool:
    """False for hidden files, and for what macOS and Windows leave in folders and archives."""
    return not re.search(r"(^|/)(\.[^/.]|__MACOSX|Thumbs\.db$|desktop\.ini$)", name)
