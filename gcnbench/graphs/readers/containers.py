"""Folders, archives and compression, opened in memory and within one limit on expansion."""

import bz2
import gzip
import io
import lzma
import os
import re
import tarfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gcnbench.graphs.folders import folder_files, is_visible
from gcnbench.graphs.readers.source import Source
from gcnbench.units import format_bytes

LEAST_LIMIT, LIMIT_RATIO = 128 * 2**20, 100
MOST_LAYERS = 4
_STREAMS: dict[str, tuple[bytes, Callable[..., Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
}


class Allowance:
    """How much may still be unpacked. Every layer and member of one input draws on it."""

    def __init__(self, limit: int | None) -> None:
        self.limit, self.packed, self.used = limit, 0, 0
        # A compressed file earns its limit as it is read, so that a bomb is stopped early.
        self.reading: io.BytesIO | None = None

    def check(self, source: Source, more: int) -> None:
        packed = self.reading.tell() if self.reading else self.packed
        limit = self.limit or max(LEAST_LIMIT, LIMIT_RATIO * packed)
        if self.used + more > limit:
            raise source.error(
                f"it expands past the limit of {format_bytes(limit)}; "
                "if you trust it, raise graph.max_expanded"
            )

    def drain(self, source: Source, kind: str, opener: Callable[[], Any], size: int = 0) -> bytes:
        self.check(source, size)
        whole = io.BytesIO()
        with source.parsing(f"the {kind} data"), opener() as stream:
            while piece := stream.read(2**22):
                self.check(source, len(piece))
                self.used += whole.write(piece)
        return whole.getvalue()


@dataclass
class Folder:
    """A directory or an archive. Members are read on demand, and never written to disk."""

    source: Source
    members: dict[str, Callable[[], bytes]]
    allowance: Allowance
    layers: int = 0

    def open(self, name: str) -> "Source | Folder":
        member = self.source.holding(self.members[name](), name)
        return _unpack(member, self.allowance, self.layers + 1)

    def file(self, name: str) -> Source:
        if isinstance(member := self.open(name), Folder):
            raise member.source.error("it is an archive, where a single file belongs")
        return member


def open_path(source: Source, path: Path) -> Source | Folder:
    allowance = Allowance(source.options.max_expanded)
    if not os.path.isdir(path):
        return _unpack(source.holding(_read(source, path, allowance)), allowance, 0)
    members: dict[str, Callable[[], bytes]] = {
        name: partial(_read, source.holding(b"", name), file, allowance)
        for name, file in folder_files(path).items()
    }
    return Folder(source, members, allowance)


def _read(source: Source, path: Path, allowance: Allowance) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise source.error("it is a pipe or a device; save it as a file")
        data = path.read_bytes()
    except (OSError, ValueError) as error:
        raise source.error(f"cannot read it ({getattr(error, 'strerror', error)})") from error
    allowance.packed += len(data)
    return data


def _unpack(source: Source, allowance: Allowance, layers: int) -> Source | Folder:
    if layers > MOST_LAYERS:
        raise source.error(f"it is packed more than {MOST_LAYERS} layers deep")
    packed = io.BytesIO(source.data)
    for kind, (magic, opener) in _STREAMS.items():
        if re.match(magic, source.data):
            allowance.reading = None if layers else packed
            data = allowance.drain(source, kind, partial(opener, packed))
            allowance.reading = None
            return _unpack(source.holding(data), allowance, layers + 1)
    members: dict[str, Callable[[], bytes]] = {}
    if source.data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        with source.parsing("the zip archive"):
            archive = zipfile.ZipFile(packed)
        for info in archive.infolist():
            if info.flag_bits & 1:
                raise source.error("the zip archive is encrypted; unpack it first")
            if not info.filename.endswith("/"):
                unzip = partial(archive.open, info)
                read = partial(allowance.drain, source, "zip", unzip, info.file_size)
                members[info.filename.replace("\\", "/")] = read
    elif source.data[257:263] in (b"ustar\0", b"ustar ") and b"\0" in source.data[:257]:
        with source.parsing("the tar archive"):
            bundle = tarfile.TarFile(fileobj=packed)
            for entry in bundle:
                if entry.isfile() and not entry.issparse():  # so that no member expands
                    span = slice(entry.offset_data, entry.offset_data + entry.size)
                    members[entry.name.removeprefix("./")] = partial(_cut, source.data, span)
    else:
        return source
    visible = {name: members[name] for name in sorted(members) if is_visible(name)}
    return Folder(source, visible, allowance, layers)


def _cut(data: bytes, span: slice) -> bytes:
    return data[span]
