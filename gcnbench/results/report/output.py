"""Write derived files into a folder that may also hold the user's own."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from gcnbench.base.atomic import write_whole
from gcnbench.results.report.tables import Table
from gcnbench.results.report.unlisted import unlisted_files

MANIFEST = ".gcnbench-files.json"  # the checksums of what we wrote, by name


@dataclass
class Report:
    """What a command shows of a report that was written."""

    headline: list[Table]
    warnings: list[str]
    files: list[Path]
    summary: str = ""


def other_names(name: str) -> Iterable[str]:
    """report.md, then report.gcnbench.md, report.gcnbench-2.md and so on."""
    stem, _, suffix = name.rpartition(".")
    yield name
    yield from (f"{stem}.gcnbench{f'-{n}' * (n > 1)}.{suffix}" for n in count(1))


def kept_warning(theirs: Path, ours: Path) -> str:
    return f"{theirs} is not as gcnbench wrote it, so it is kept. Ours is {ours.name}."


class Output:
    """A file is replaced or removed only if we wrote it and nobody has changed it since."""

    def __init__(self, folder: Path, figures: Iterable[str] = ()) -> None:
        """`figures` are those that an earlier report on the same data may have had."""
        self.folder = folder
        self.warnings: list[str] = []
        self._ours = _our_checksums(folder, figures)
        self._contents: dict[str, bytes] = {}

    def add(self, name: str, content: bytes) -> Path:
        """Where it will go: under another name if the user has a file of this one."""
        file = next(
            self.folder / other
            for other in other_names(name)
            if other in self._ours or not os.path.lexists(self.folder / other)
        )
        if file.name != name:
            self.warnings.append(kept_warning(self.folder / name, file))
        self._contents[file.name] = content
        return file

    def add_figures(self, images: dict[str, dict[str, bytes]]) -> list[str]:
        """Each in its formats. Returns the names of the PNG files, for a page to show."""
        files = [
            self.add(f"{name}.{kind}", content)
            for name, kinds in images.items()
            for kind, content in kinds.items()
        ]
        return [file.name for file in files if file.suffix == ".png"]

    def write(self, remove_others: bool = True) -> list[Path]:
        """Write what was added, and remove what an earlier report left beside it."""
        new = {name: [_checksum(content)] for name, content in self._contents.items()}
        old = {name: [checksum] for name, checksum in self._ours.items()}
        # Both are listed first, so that a kill leaves none of our files looking like the user's.
        self._list({name: old.get(name, []) + new.get(name, []) for name in old | new})
        for name, content in self._contents.items():
            write_whole(self.folder / name, content)
        for name in old.keys() - new.keys() if remove_others else ():
            (self.folder / name).unlink(missing_ok=True)
        self._list(new if remove_others else old | new)
        return [self.folder / name for name in new]

    def _list(self, checksums: dict[str, list[str]]) -> None:
        write_whole(self.folder / MANIFEST, json.dumps(checksums, indent=1).encode() + b"\n")


def our_files(folder: Path) -> list[Path]:
    """Those that are as we wrote them."""
    return [folder / name for name in _our_checksums(folder, ())]


def _our_checksums(folder: Path, figures: Iterable[str]) -> dict[str, str]:
    listed = _read_manifest(folder / MANIFEST)
    names = unlisted_files(folder, figures) if listed is None else listed
    return {
        file.name: checksum
        for file in folder.iterdir()
        if file.name in names and (checksum := _checksum_of(file))
        if listed is None or checksum in listed[file.name]
    }


def _read_manifest(file: Path) -> dict[str, list[str]] | None:
    with suppress(OSError, ValueError, TypeError, AttributeError):
        return {name: list(own) for name, own in json.loads(file.read_bytes()).items()}
    return None


def _checksum(content: bytes) -> str:
    # Git changes the line ends of text files on Windows.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _checksum_of(file: Path) -> str | None:
    with suppress(OSError):
        if file.is_file() and not file.is_symlink():
            return _checksum(file.read_bytes())
    return None
