"""A table of text cells, for the pages and the terminal."""

import re
from dataclasses import dataclass

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]]
    note: str = ""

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
