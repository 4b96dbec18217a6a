"""Folders, archives, workbooks and compression, opened in memory."""

import bz2
import gzip
import io
import lzma
import os
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gcnbench.graphs.folders import folder_files, is_visible
from gcnbench.graphs.readers.source import Source
from gcnbench.graphs.readers.workbooks import sheets_as_text

MAX_LAYERS = 4
Members = dict[str, Callable[[], bytes]]  # each name, and how to read it
_STREAMS: dict[str, tuple[bytes, Callable[..., Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
}


@dataclass
class Folder:
    """A directory or an archive. Members are read on demand, and never written to disk."""

    source: Source
    members: Members
    layers: int = 0

    def open(self, name: str) -> "Source | Folder":
        member = self.source.with_data(self.members[name](), name)
        return _unpack(member, self.layers + 1)

    def file(self, name: str) -> Source:
        if isinstance(member := self.open(name), Folder):
            raise member.source.error("it is an archive, where a single file belongs")
        return member


def open_path(source: Source, path: Path) -> Source | Folder:
    if not os.path.isdir(path):
        return _unpack(source.with_data(_read(source, path)), 0)
    members: Members = {
        name: partial(_read, source.with_data(b"", name), file)
        for name, file in folder_files(path).items()
    }
    return Folder(source, members)


def _read(source: Source, path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise source.error("it is a pipe or a device; save it as a file")
        data = path.read_bytes()
    except (OSError, ValueError) as error:
        raise source.error(f"cannot read it ({getattr(error, 'strerror', error)})") from error
    source.expansion.packed += len(data)
    return data


def _unpack(source: Source, layers: int) -> Source | Folder:
    if layers > MAX_LAYERS:
        raise source.error(f"it is packed more than {MAX_LAYERS} layers deep")
    packed = io.BytesIO(source.data)
    for kind, (magic, opener) in _STREAMS.items():
        if re.match(magic, source.data):
            source.expansion.reading = None if layers else packed
            data = _inflate(source, kind, partial(opener, packed))
            source.expansion.reading = None
            return _unpack(source.with_data(data), layers + 1)
    if source.data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        members = _zip_members(source)
        if "xl/workbook.xml" in members:
            sheets = sheets_as_text(source)
            return Folder(source.with_options(separator=","), sheets, layers)
    elif source.data[257:263] in (b"ustar\0", b"ustar ") and b"\0" in source.data[:257]:
        members = _tar_members(source)
    else:
        return source
    visible = {name: members[name] for name in sorted(members) if is_visible(name)}
    return Folder(source, visible, layers)


def _inflate(source: Source, kind: str, opener: Callable[[], Any], size: int = 0) -> bytes:
    def pieces() -> Iterator[bytes]:
        with opener() as stream:
            yield from iter(partial(stream.read, 2**22), b"")

    source.check_room(size)
    return source.gather(f"the {kind} data", pieces())


def _zip_members(source: Source) -> Members:
    with source.parsing("the zip archive"):
        archive = zipfile.ZipFile(io.BytesIO(source.data))
    members: Members = {}
    for info in archive.infolist():
        if info.flag_bits & 1:
            raise source.error("the zip archive is encrypted; unpack it first")
        if not info.filename.endswith("/"):
            read = partial(_inflate, source, "zip", partial(archive.open, info), info.file_size)
            members[info.filename.replace("\\", "/")] = read
    return members


def _tar_members(source: Source) -> Members:
    members: Members = {}
    with source.parsing("the tar archive"):
        for entry in tarfile.TarFile(fileobj=io.BytesIO(source.data)):
            if entry.isfile() and not entry.issparse():  # so that no member expands
                span = slice(entry.offset_data, entry.offset_data + entry.size)
                members[entry.name.removeprefix("./")] = memoryview(source.data)[span].tobytes
    return members
