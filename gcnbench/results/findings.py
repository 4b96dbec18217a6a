"""What a study found: the content of study.json. Standard library only."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Row:
    table: str
    graph: str
    name: str
    mean: float
    standard_error: float | None  # None for a single run
    runs: int
    published: float | None = None
    unit: str = "%"
    tolerance: float | None = None  # how far it may lie from `published`, or else from 0

    @property
    def verdict(self) -> str:
        if self.tolerance is None:
            return ""
        within = abs(self.mean - (self.published or 0)) <= self.tolerance
        return f"{'within' if within else 'NOT within'} {self.tolerance:g}"


@dataclass
class Series:
    label: str
    x: list[Any]  # numbers, or names for a chart of categories
    y: list[float]
    errors: list[float | None] | None = None
    style: str = "line"  # or points, published, or edges: pairs of points to join


@dataclass
class Chart:
    name: str
    x_label: str
    y_label: str
    caption: str
    panels: dict[str, list[Series]] = field(default_factory=dict)
    x_scale: str = "linear"
    y_scale: str = "linear"
    same_y: bool = True

    def plot(self, panel: str, label: str, x: Sequence[Any], rows: Sequence[Row]) -> None:
        """Our means, and beside them whatever figures are published."""
        series = self.panels.setdefault(panel, [])
        style = "points" if isinstance(x[0], str) else "line"
        errors = [row.standard_error for row in rows]
        series.append(Series(label, list(x), [row.mean for row in rows], errors, style))
        known = [(at, r.published) for at, r in zip(x, rows, strict=True) if r.published]
        if known:
            series.append(
                Series(label, [a for a, _ in known], [y for _, y in known], None, "published")
            )


@dataclass
class Findings:
    title: str
    rows: list[Row] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)  # the method, by table
    charts: list[Chart] = field(default_factory=list)

    def add(
        self,
        table: str,
        graph: str,
        name: str,
        values: Sequence[float],
        published: float | None = None,
        unit: str = "%",
    ) -> Row:
        values = [float(value) for value in values]
        error = statistics.stdev(values) / math.sqrt(len(values)) if len(values) > 1 else None
        self.rows.append(
            Row(table, graph, name, statistics.fmean(values), error, len(values), published, unit)
        )
        return self.rows[-1]

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Findings":
        def chart(own: dict[str, Any]) -> Chart:
            panels = {name: [Series(**s) for s in series] for name, series in own["panels"].items()}
            return Chart(**{**own, "panels": panels})

        rows = [Row(**row) for row in data["rows"]]
        return cls(data["title"], rows, data["notes"], [chart(own) for own in data["charts"]])
