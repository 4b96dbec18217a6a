"""Where the data begins, and whether a row above it names the columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from statistics import mode

from gcnbench.graphs.readers.source import Source, listed
from gcnbench.graphs.readers.text_table.sample import Row, Sample
from gcnbench.graphs.readers.text_table.separators import MAX_TITLES


class Clues(ABC):
    """What tells data from the text above it, in one kind of table."""

    least_width = 1
    most_titles: int | None = None

    def __init__(
        self, source: Source, rows: list[Row], wanted: bool | None, asked: Iterable[str]
    ) -> None:
        """The keys may say whether a header is `wanted`, and have `asked` for columns by name."""
        self.source, self.rows, self.wanted = source, rows, wanted
        self.asked = {name.casefold() for name in asked}
        self.lower = rows[len(rows) // 2 :]  # which shows what a row of data looks like
        self.width = mode(len(row.cells) for row in reversed(self.lower))

    def has_names(self, row: Row) -> bool:
        return bool(self.asked) and self.asked <= {cell.casefold() for cell in row.cells}

    def fits(self, row: Row) -> bool:
        """Whether a row has a name for each column. R leaves its row names without one."""
        short = len(row.cells) == self.width - 1 and row.text.startswith('"')
        named = len(row.filled) > 1 or (len(row.cells) == 2 and not row.cells[0])
        return named and (len(row.cells) == self.width or short)

    @abstractmethod
    def names_ids(self, index: int) -> bool:
        """Whether a row is plainly the header, so that whatever stands above it is a title."""

    @abstractmethod
    def is_prose(self, row: Row) -> bool:
        """Whether a row at the top is plainly no data."""

    @abstractmethod
    def is_header(self, index: int) -> bool:
        """Of the first row that is no prose."""

    @abstractmethod
    def is_commented_header(self, comment: Row, first: Row) -> bool:
        """Of the last comment above the first row of data."""

    @abstractmethod
    def has_row_names(self, header: Row, rows: list[Row]) -> bool:
        """Whether each row begins with a name that has no heading."""

    @abstractmethod
    def tell(self, titles: list[Row], header: Row | None) -> None:
        """Note what was skipped, and what may have been data."""


def find_header(sample: Sample, clues: Clues) -> tuple[Row | None, list[Row]]:
    """The header and the rows below it."""
    at, start = _locate(clues)
    header, rows = None if at is None else clues.rows[at], clues.rows[start:]
    clues.tell([row for row in clues.rows[:start] if row is not header], header)
    if header and rows and clues.has_row_names(header, rows):  # as R's write.table has
        header = replace(header, cells=["", *header.cells])
    elif rows and not header:  # NumPy's savetxt writes its header as a comment
        line = max((line for line in sample.comments if line < rows[0].line), default=0)
        comment = Row.parse(line, sample.comments.get(line, "").lstrip("#% "), sample.separator)
        header = comment if clues.is_commented_header(comment, rows[0]) else None
    return header, rows


def _locate(clues: Clues) -> tuple[int | None, int]:
    """The places of the header and of the first row of data."""
    rows, top = clues.rows, range(len(clues.rows))
    start = next((k for k in top[: clues.most_titles] if not clues.is_prose(rows[k])), 0)
    if clues.wanted is False:
        return None, start
    named = (k for k in top[:MAX_TITLES] if clues.has_names(rows[k]))
    at = next(chain(named, filter(clues.names_ids, top[:MAX_TITLES])), None)
    if at is not None:
        start = at + 1
    else:
        at = next((k for k in reversed(range(start)) if clues.fits(rows[k])), None)
    if at is None and (clues.wanted or clues.is_header(start)):
        at, start = start, start + 1
    if at is not None and len(rows[at].cells) < clues.least_width:
        at = None  # it names no columns, so it goes with the titles
    return at, start


def skipped(titles: list[Row]) -> str:
    texts = (row.text.strip(" \t,;") for row in titles)
    return f"Skipped {listed(texts, 3)} above the data"
