"""capacity.json: an entry for every search that has run in a folder."""

import json
import os
from collections.abc import Callable, Hashable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gcnbench.base.atomic import write_whole
from gcnbench.results.analysis.settings import varying_settings
from gcnbench.results.identity import hashable
from gcnbench.results.migrations import upgrade_search
from gcnbench.results.record import Result
from gcnbench.results.report.output import kept_warning, other_names

NAME = "capacity.json"


@dataclass
class Capacity:
    engine: str
    device: str
    settings: dict[str, Any]  # what tells this search from the others; first, its rule for edges
    largest_ok_nodes: int | None = None
    smallest_oom_nodes: int | None = None
    largest_ok_edges: int | None = None
    epoch_seconds: float | None = None  # at the largest graph
    limit_bytes: int | None = None
    probes: int = 0
    stopped_by: str | None = None  # the status of a probe that ended the search early
    case: dict[str, Any] | None = None  # all else that defines the search
    code: str | None = None  # of gcnbench, as in `Result.code`


class CapacityFile:
    def __init__(self, out: Path, probes: Iterable[Result], warn: Callable[[str], None]) -> None:
        """`probes` are the folder's results. The caller holds its lock."""
        probes = list(probes)
        for name in other_names(NAME):
            self.path, entries = out / name, _read(out / name, probes)
            if entries is not None:
                break
        if self.path.name != NAME:
            warn(kept_warning(out / NAME, self.path))
        self._entries = entries or []

    def add(self, found: Capacity) -> None:
        """In place of its code's earlier run of this search. All `settings` are worked out anew."""
        searches = list(map(_search, self._entries))
        place = searches.index(_search(found)) if _search(found) in searches else len(searches)
        self._entries[place : place + 1] = [found]
        known = [entry for entry in self._entries if entry.case is not None]
        varying = varying_settings([(entry.engine, entry.case or {}) for entry in known])
        for entry, own in zip(known, varying, strict=True):
            entry.settings = _edge_rule(entry) | own
            if len({other.code for other in known}) > 1:
                entry.settings["gcnbench"] = entry.code or "unknown"
        content = json.dumps([asdict(entry) for entry in self._entries], indent=2)
        write_whole(self.path, content.encode() + b"\n")


def _read(file: Path, probes: list[Result]) -> list[Capacity] | None:
    """None for a file that is not ours."""
    if not os.path.lexists(file):
        return []
    try:
        stored = json.loads(file.read_bytes())
        entries = [Capacity(**upgrade_search(entry, probes)) for entry in stored]
        varying_settings([(entry.engine, entry.case or {}) for entry in entries])
        set(map(_search, entries))
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return None
    return entries or None


def _edge_rule(entry: Capacity) -> dict[str, Any]:
    return dict(list(entry.settings.items())[:1])


def _search(entry: Capacity) -> Hashable:
    return entry.engine, entry.device, entry.code, hashable(_edge_rule(entry) | (entry.case or {}))
