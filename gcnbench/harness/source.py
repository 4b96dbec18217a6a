"""Which code of gcnbench this is, in an installed wheel as in a checkout with edits."""

import functools
import hashlib
import os
from contextlib import suppress
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# These ask for cases and read their rows, but have no part in measuring one.
NOT_MEASURING = {"cli", "results", "harness/sizing"}
EDITED = "the code of gcnbench was changed meanwhile"


def source_hash(subpackage: str = "") -> str:
    """Of the files as they are now, which is what the next child imports."""
    return _hash_of(PACKAGE / subpackage)


def _hash_of(package: Path) -> str:
    lines = []
    for folder, inner, names in os.walk(package):
        within = Path(folder).relative_to(package).as_posix()
        # Only a wheel has conf/ here, and its values are part of each case's id.
        left_out = {*NOT_MEASURING, "conf"}
        inner[:] = [
            name
            for name in inner
            if name != "__pycache__" and Path(within, name).as_posix() not in left_out
        ]
        for name in (name for name in names if name.endswith(".py") and name[0] != "."):
            with suppress(OSError):  # an editor may be replacing it
                status = os.stat(file := os.path.join(folder, name))
                content = _file_hash(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                lines.append(f"{within}/{name} {content}\n")
    return hashlib.sha256(os.fsencode("".join(sorted(lines)))).hexdigest()[:12]


@functools.lru_cache(4096)
def _file_hash(file: str, *_stamp: int) -> str:
    """git may check a file out with the line ends of Windows."""
    return hashlib.sha256(Path(file).read_bytes().replace(b"\r\n", b"\n")).hexdigest()
