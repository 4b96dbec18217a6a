"""Where the data begins, and whether a row above it names the columns."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from statistics import mode

from gcnbench.graphs.readers.edge_list import vocabulary
from gcnbench.graphs.readers.edge_list.sample import Sample
from gcnbench.graphs.readers.numerals import MISSING, is_number
from gcnbench.graphs.readers.rows import split_line
from gcnbench.graphs.readers.source import Source, listed, shown

MAX_TITLES = 30


@dataclass
class Row:
    line: int
    text: str
    cells: list[str]

    @classmethod
    def parse(cls, line: int, text: str, separator: str) -> "Row":
        cells = split_line(text, separator)
        if separator == " " and "#" in cells[1:]:
            cells = cells[: cells.index("#", 1)]
        return cls(line, text, cells)

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def find_header(source: Source, rows: list[Row], spaced: bool) -> tuple[Row | None, list[Row]]:
    """The header and the rows below it. What stands above is skipped with a note."""
    table, wanted = _Table(rows, spaced), source.options.header
    candidates = range(min(len(rows), MAX_TITLES))
    at = named = next((k for k in candidates if _has_names(source, rows[k])), None)
    if named is None:
        at = named = next((k for k in candidates if table.names_ends(k)), None)
    start = next((k for k in candidates if not table.is_prose(rows[k])), 0)
    if wanted is False:
        at, start = None, next((k for k in candidates if len(rows[k].filled) > 1), 0)
        start = start if all(map(table.is_prose, rows[:start])) else 0
    elif at is None:
        at = next((k for k in reversed(range(start)) if table.fits(rows[k])), None)
        if at is None and (wanted or table.is_pandas_header(start)):
            at = start
    if at is not None:
        start = at + 1 if at == named else max(start, at + 1)
    if at is not None and len(rows[at].cells) < 2:
        at = None  # it names no columns, so it goes with the titles
    if titles := [row.text.strip(" \t,;") for k, row in enumerate(rows[:start]) if k != at]:
        skipped = f"Skipped {listed(titles, 3)} above the data"
        # Above a header or numbers, words are no edge.
        plain = at is not None or wanted or 0 in table.numeric
        if plain or all(len(row.filled) == 1 for row in rows[:start]):
            source.note(f"{skipped}.")
        else:
            source.guess(
                f"{skipped}; set graph.skip_lines={rows[start - 1].line} if that is right, and "
                "graph.header=false if not, or graph.format=adjlist if rows list neighbours."
            )
    if at is None:
        return None, rows[start:]
    header = rows[at]
    if not (wanted or _has_names(source, header) or vocabulary.named_ends(header.cells)):
        source.note(
            f"Took line {header.line}, {shown(header.text)}, as a header; "
            "if it is an edge, set graph.header=false."
        )
    return header, rows[start:]


def column_names(source: Source) -> set[str]:
    """The columns that `graph.columns` gives by name, which shows that there is a header."""
    given = () if source.options.transposed else source.options.columns or ()
    return {name.casefold() for name in given if not name.isdigit()}


def _has_names(source: Source, row: Row) -> bool:
    names = column_names(source)
    return bool(names) and names <= {cell.casefold() for cell in row.cells}


def with_row_names(source: Source, header: Row, rows: list[Row]) -> Row:
    """R's write.table, and pandas with spaces, begin each row with a name that has no heading."""
    width = len(header.cells) + 1
    if any(len(row.cells) != width or not row.cells[-1] for row in rows):
        return header
    names = [row.cells[0] for row in rows]
    counting = names in ([str(k + base) for k in range(len(rows))] for base in (0, 1))
    marked = header.text.startswith(" ") or all(row.text.startswith('"') for row in rows)
    one, other = ({row.cells[k] for row in rows} for k in (1, 2))
    alike = len(header.cells) > 2 or one & other or not any(map(is_number, one | other))
    if len(set(names)) == len(names) and (marked or (counting and alike)):
        source.note("The rows are one cell longer than the header, so the first is a row name.")
        return replace(header, cells=["", *header.cells])
    return header


def commented_header(source: Source, sample: Sample, separator: str, first: Row) -> Row | None:
    """NumPy's savetxt writes its header as a comment."""
    line = max((line for line in sample.comments if line < first.line), default=0)
    header = Row.parse(line, sample.comments.get(line, "").lstrip("#% "), separator)
    if len(header.cells) != len(first.cells):
        return None
    # A sentence may have as many words: `# from a to b`.
    plain = separator != " " or all(map(vocabulary.is_heading, header.cells))
    named = _has_names(source, header) or (plain and vocabulary.named_ends(header.cells))
    return header if named else None


class _Table:
    """The first rows. Their lower half shows what a row of data looks like."""

    def __init__(self, rows: list[Row], spaced: bool) -> None:
        self.rows, self.spaced = rows, spaced
        lower = rows[len(rows) // 2 :]
        self.width = mode(len(row.cells) for row in reversed(lower))
        self.numeric = [
            column
            for column in range(min(self.width, 64))
            if 2 * sum(is_number("".join(row.cells[column : column + 1])) for row in lower)
            > len(lower)
        ]
        distinct = {tuple(row.cells) for row in rows}  # joined files repeat their header
        self.uses = Counter(cell for cells in distinct for cell in set(cells))

    def recurs(self, row: Row) -> bool:
        """Whether the words of a row are also nodes further down."""
        words = [cell for cell in row.filled if not is_number(cell)]
        below = (other for other in self.rows if other.line > row.line and other.cells != row.cells)
        return any(self.uses[word] > 1 for word in words) and any(
            set(words) & set(other.cells[:3]) for other in below if self.is_regular(other)
        )

    def is_regular(self, row: Row) -> bool:
        numbers = [row.cells[k] for k in self.numeric if k < len(row.cells)]
        return len(row.filled) > 1 and (not numbers or any(map(is_number, numbers)))

    def is_prose(self, row: Row) -> bool:
        """A title, or a header: either way, plainly no edge."""
        filled, cells = row.filled, row.cells
        if is_number(filled[0]) and all(map(is_number, filled[:2])):
            return False
        if row.text.startswith('"') and row.text.count('"') == 1:
            return False  # an edge with its quote left open
        if len(filled) == 1:  # unless it is numbers with another separator
            return not self.recurs(row) and not re.fullmatch(r"[\d\s,;|]+", filled[0])
        if sum(map(vocabulary.is_heading, filled)) == len(filled) and not self.recurs(row):
            return len(filled) > 2 or bool(self.numeric)
        above_numbers = [cells[k] for k in self.numeric if k < len(cells) and cells[k]]
        words = [c for c in above_numbers if not is_number(c) and not re.fullmatch(MISSING, c)]
        if words and len(words) == len(above_numbers):
            return not self.recurs(row)
        if len(cells) == self.width or is_number(filled[0]) or self.recurs(row):
            return False
        quoted = len(cells) == self.width - 1 and row.text.startswith('"')
        return quoted or sum(not is_number(cell) for cell in filled) > 2 or 0 in self.numeric

    def fits(self, row: Row) -> bool:
        """Whether a row has a name for each column. R leaves its row names without one."""
        short = len(row.cells) == self.width - 1 and row.text.startswith('"')
        named = len(row.filled) > 1 or (len(row.cells) == 2 and not row.cells[0])
        return named and (len(row.cells) == self.width or short)

    def names_ends(self, index: int) -> bool:
        row = self.rows[index]
        if self.spaced and len(row.cells) > self.width:
            return False  # a sentence with `from` and `to` in it
        above = [other for other in self.rows[:index] if len(other.cells) == self.width]
        if any(all(map(is_number, other.cells[:2])) for other in above):
            return False
        if not self.numeric and any(len(o.filled) > 1 and self.recurs(o) for o in above):
            return False
        if vocabulary.named_ends(row.cells):
            return True
        if not (pairs := vocabulary.counted_ends(row.cells)) or self.recurs(row):
            return False
        # `user1 user2` is an edge among `user3 user4`, as `u v` is among `w x`.
        name = row.cells[pairs[0][0]]
        like = re.compile(re.escape(name[:-1]) + (r"\d+" if name[-1].isdigit() else r"[^\W\d]"))
        others = self.rows[:index] + self.rows[index + 1 :]
        return bool(others) and not any(like.fullmatch(c) for o in others for c in o.cells[:3])

    def is_pandas_header(self, index: int) -> bool:
        """pandas names its index nothing, and unnamed columns 0, 1, …"""
        cells, below = self.rows[index].cells, self.rows[index + 1 :]
        if cells == list(map(str, range(max(len(cells), 2)))) and below:
            return not any(is_number(cell) for row in below for cell in row.cells[:2])
        return len(cells) > 2 and not cells[0] and bool(below) and all(r.cells[0] for r in below)
