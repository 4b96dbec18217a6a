"""Which code of gcnbench this is, in an installed wheel as in a checkout with edits."""

import functools
import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# These ask for cases and read their rows, but have no part in measuring one.
NOT_MEASURING = {"cli", "harness/sizing", "results/analysis", "results/report", "results/tracking"}
# The values of the other YAML files are part of each case's id.
NOT_IN_IDS = "engine", "allocator"
EDITED = "the code of gcnbench was changed meanwhile"


def source_hash(subpackage: str = "") -> str:
    """Of the files as they are now, which is what the next child imports."""
    return _hash_of(PACKAGE / subpackage)


def _hash_of(package: Path) -> str:
    lines = []
    for name, file in _files(package):
        with suppress(OSError):  # an editor may be replacing it
            status = os.stat(file)
            content = _file_hash(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            lines.append(f"{name} {content}\n")
    return hashlib.sha256(os.fsencode("".join(sorted(lines)))).hexdigest()[:12]


def _files(package: Path) -> Iterator[tuple[str, str]]:
    """Each under a name that is the same in a wheel and in a checkout."""
    for folder, inner, names in os.walk(package):
        within = Path(folder).relative_to(package)
        inner[:] = [
            name
            for name in inner
            if name not in ("__pycache__", "conf")
            and (within / name).as_posix() not in NOT_MEASURING
        ]
        for name in names:
            if name.endswith(".py") and name[0] != ".":
                yield f"{within.as_posix()}/{name}", os.path.join(folder, name)
    conf = package / "conf" if (package / "conf").is_dir() else package.parent / "conf"
    for group in NOT_IN_IDS if package.name == PACKAGE.name else ():
        for file in (conf / group).glob("[!.]*.yaml"):
            yield f"conf/{group}/{file.name}", str(file)


@functools.lru_cache(4096)
def _file_hash(file: str, *_stamp: int) -> str:
    """git may check a file out with the line ends of Windows."""
    return hashlib.sha256(Path(file).read_bytes().replace(b"\r\n", b"\n")).hexdigest()
