"""What a profiler finds: a sum for each operation, and the spans of a Chrome trace."""

import json
import os
from pathlib import Path
from typing import Any

from gcnbench.results.record import Operation

MOST_SPANS = 100_000  # a loop in Python would fill the memory, and no viewer could open the file


class Costs:
    """No operation includes another, so their times add up."""

    def __init__(self) -> None:
        self._sums: dict[str, Operation] = {}

    def add(self, name: str, seconds: float, size: int | None = None, calls: int = 1) -> None:
        own = self._sums.setdefault(name, Operation(name=name, calls=0, seconds=0.0, bytes=None))
        own["calls"] += calls
        own["seconds"] += max(seconds, 0.0)
        if size is not None:
            own["bytes"] = (own["bytes"] or 0) + size

    @property
    def seconds(self) -> float:
        return sum(own["seconds"] for own in self._sums.values())

    def costliest(self, count: int) -> list[Operation]:
        return sorted(self._sums.values(), key=lambda own: -own["seconds"])[:count]


class Trace:
    """A viewer nests the spans by their times."""

    def __init__(self) -> None:
        self._spans: list[tuple[str, float, float, int | None]] = []

    def add(self, name: str, start: float, seconds: float, size: int | None = None) -> None:
        if len(self._spans) < MOST_SPANS:
            self._spans.append((name, start, seconds, size))

    def write(self, file: Path) -> None:
        origin = min((start for _, start, *_ in self._spans), default=0.0)
        shared: dict[str, Any] = {"ph": "X", "pid": os.getpid(), "tid": 0}
        events: list[dict[str, Any]] = [
            shared
            | {"name": name, "ts": 1e6 * (start - origin), "dur": 1e6 * seconds}
            | {"args": {} if size is None else {"bytes": size}}
            for name, start, seconds, size in self._spans
        ]
        events.sort(key=lambda event: (event["ts"], -event["dur"]))
        file.write_text(json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}))
