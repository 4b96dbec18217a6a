"""The keys of `graph=file`. None always means "work it out from the file".

A case's id hashes them as they were typed, so it is the reader that converts them.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from gcnbench.errors import UsageError
from gcnbench.keys import Key, keys_of
from gcnbench.units import parse_bytes, parse_count

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}


def _key(meaning: str, read: Callable[[str], Any], wanted: str, verbatim: bool = False) -> Key:
    """Values may be typed, as from YAML, or text, as from a command line."""

    def read_any(value: Any) -> Any:
        return read(":".join(map(str, value)) if isinstance(value, list | tuple) else str(value))

    return Key(meaning, read=read_any, wanted=wanted, verbatim=verbatim, always_in_id=True)


def _flag(meaning: str) -> Key:
    return _key(meaning, lambda x: {"true": True, "false": False}.get(x.lower()), "true or false")


def _count(meaning: str) -> Key:
    return _key(meaning, parse_count, "a whole number")


def _separator(text: str) -> str | None:
    text = SEPARATORS.get(text.lower(), text.replace("\\t", "\t"))
    return text if re.fullmatch(r'[^\w"\r\n\0]', text) and text.isascii() else None


def _columns(text: str) -> tuple[str, ...] | None:
    parts = tuple(part.strip() for part in re.split("[:,]", text.strip("[]")))
    distinct = len(set(parts)) == len(parts) and all(parts)
    return parts if parts == ("rows",) or (distinct and len(parts) in (2, 3)) else None


_SEPARATOR = f"{', '.join(SEPARATORS)} or one punctuation mark"
_COLUMNS = "FROM:TO or FROM:TO:WEIGHT, by name or by number from 1"


@dataclass(frozen=True)
class Options:
    weighted: Annotated[bool, _flag("Read the edges' weights")] = False
    separator: Annotated[
        str | None, _key(f"Between cells: {_SEPARATOR}", _separator, _SEPARATOR, verbatim=True)
    ] = None
    header: Annotated[bool | None, _flag("Whether the first row is a header")] = None
    columns: Annotated[
        tuple[str, ...] | None,
        _key(f"{_COLUMNS}; `rows` for 2 x E", _columns, _COLUMNS, verbatim=True),
    ] = None
    skip_lines: Annotated[int, _count("Lines to pass over at the top of an edge list")] = 0
    comments: Annotated[bool | None, _flag("Whether `#word` begins a comment or a name")] = None
    names: Annotated[bool, _flag("Take each id as it is written")] = False
    decimal: Annotated[
        str | None,
        _key("`point` or `comma`", {"point": ".", "comma": ","}.get, "point or comma"),
    ] = None
    bipartite: Annotated[bool, _flag("Each of the two columns has ids of its own")] = False
    member: Annotated[
        str | None,
        _key(
            "The file in an archive, the array in an NPZ, or the split of an OGB folder",
            lambda text: text or None,
            "a name",
            verbatim=True,
        ),
    ] = None
    max_expanded: Annotated[
        int | None,
        _key("The most to unpack", lambda text: parse_bytes(text) or None, "a size such as 8GiB"),
    ] = None
    max_isolated: Annotated[
        int, _count("How far a declared size may exceed the nodes that the entries could touch")
    ] = 10_000_000

    @property
    def transposed(self) -> bool:
        return self.columns == ("rows",)


def read_options(given: dict[str, Any]) -> Options:
    keys, values = keys_of(Options), {}
    for name, value in given.items():
        if name not in keys:
            raise UsageError(f"graph.{name} is not a key of graph=file; it has {', '.join(keys)}")
        if value not in (None, "null") and (read := keys[name].key.read):
            values[name] = read(value)
            if values[name] is None:
                raise UsageError(f"graph.{name}={value}: give {keys[name].key.wanted}")
    return Options(**values)
