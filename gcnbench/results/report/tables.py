"""A table of text cells, for the pages and the terminal."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from gcnbench.base.units import format_bytes, format_seconds

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class Measure(NamedTuple):
    show: Callable[[float], str]
    units: tuple[tuple[str, float], ...]  # the smallest first


SECONDS = Measure(format_seconds, (("µs", 1e-6), ("ms", 1e-3), ("s", 1)))
BYTES = Measure(format_bytes, (("KiB", 2**10), ("MiB", 2**20), ("GiB", 2**30)))
PERCENT = Measure("{:.1%}".format, (("%", 0.01),))


class Quantity(str):
    """A cell that keeps its number, so that a column can be set again in one unit."""

    value: float
    measure: Measure
    mark: str


def quantity(value: float | None, measure: Measure, mark: str = "") -> str:
    if value is None:
        return ""
    cell = Quantity(measure.show(value) + mark)
    cell.value, cell.measure, cell.mark = value, measure, mark
    return cell


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]]
    note: str = ""
    warning: str = ""  # for where the table stands without its report

    def __post_init__(self) -> None:
        """Drop the columns that are empty throughout."""
        used = [k for k in range(len(self.columns)) if any(row[k] for row in self.rows)]
        self.columns = [self.columns[k] for k in used]
        self.rows = [[row[k] for k in used] for row in self.rows]

    def is_numeric(self, column: int) -> bool:
        return all(row[column][:1].isdigit() for row in self.rows if row[column])

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds figures, which are aligned to the right."""
        return [self.is_numeric(column) for column in range(len(self.columns))]


def plain(text: str) -> str:
    """Without line breaks or terminal control codes."""
    return _CONTROL.sub(" ", text)
