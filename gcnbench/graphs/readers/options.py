"""The keys of `graph=file`, checked. None always means "work it out from the file"."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gcnbench.errors import UsageError
from gcnbench.units import parse_bytes, parse_count

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}


@dataclass(frozen=True)
class Options:
    weighted: bool = False
    bipartite: bool = False
    separator: str | None = None
    header: bool | None = None
    columns: tuple[str, ...] | None = None
    skip_lines: int = 0
    comments: bool | None = None
    names: bool = False
    decimal: str | None = None
    member: str | None = None
    max_expanded: int | None = None
    max_isolated: int = 10_000_000

    @property
    def transposed(self) -> bool:
        return self.columns == ("rows",)


def _flag(text: str) -> bool | None:
    return {"true": True, "false": False}.get(text.lower())


def _separator(text: str) -> str | None:
    text = SEPARATORS.get(text.lower(), text.replace("\\t", "\t"))
    return text if re.fullmatch(r'[^\w"\r\n\0]', text) and text.isascii() else None


def _columns(text: str) -> tuple[str, ...] | None:
    parts = tuple(part.strip() for part in re.split("[:,]", text.strip("[]")))
    distinct = len(set(parts)) == len(parts) and all(parts)
    return parts if parts == ("rows",) or (distinct and len(parts) in (2, 3)) else None


_FLAG = _flag, "true or false"
_READERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "weighted": _FLAG,
    "bipartite": _FLAG,
    "separator": (_separator, f"{', '.join(SEPARATORS)} or one punctuation mark"),
    "header": _FLAG,
    "columns": (_columns, "FROM:TO or FROM:TO:WEIGHT, by name or by number from 1"),
    "skip_lines": (parse_count, "a whole number"),
    "comments": _FLAG,
    "names": _FLAG,
    "decimal": ({"point": ".", "comma": ","}.get, "point or comma"),
    "member": (lambda text: text or None, "a name"),
    "max_expanded": (lambda text: parse_bytes(text) or None, "a size such as 8GiB"),
    "max_isolated": (parse_count, "a whole number"),
}


def read_options(given: dict[str, Any]) -> Options:
    """Values may be typed, as from YAML, or text, as from a command line."""
    values = {}
    for key, value in given.items():
        if key not in _READERS:
            raise UsageError(
                f"graph.{key} is not a key of graph=file; it has {', '.join(_READERS)}"
            )
        if value is None or value == "null":
            continue
        text = ":".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        read, wanted = _READERS[key]
        values[key] = read(text)
        if values[key] is None:
            raise UsageError(f"graph.{key}={text}: give {wanted}")
    return Options(**values)
