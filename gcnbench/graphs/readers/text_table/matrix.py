"""Whether a table is a matrix, and where its header and its names are. Its values show both."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile
from operator import not_
from statistics import multimode

import numpy as np

from gcnbench.graphs.readers.npy import is_adjacency
from gcnbench.graphs.readers.numerals import MISSING, is_number
from gcnbench.graphs.readers.source import Source
from gcnbench.graphs.readers.text_table import vocabulary
from gcnbench.graphs.readers.text_table.sample import LINE_LIMIT, SAMPLE_LINES, Row
from gcnbench.graphs.readers.text_table.separators import MAX_TITLES

TRUE, NOTHING = "(?i:true)", rf"(?i:false)|{MISSING}|"
_SAMPLE_COLUMNS = 64


@dataclass
class Matrix:
    line: int  # of its header, or else of its first row
    header: bool
    row_names: bool
    padding: int  # empty cells at the end of each row
    titles: list[Row]
    sure: bool


def find_matrix(source: Source, rows: list[Row]) -> Matrix | None:
    """By the first rows, among which are any titles and header."""
    options = source.options
    if options.columns or options.format or len(rows) < 2:
        return None
    titles = list(takewhile(lambda row: len(row.filled) == 1, rows[:-1]))
    rows, padding = _without_padding(rows[len(titles) :])
    width = _usual_width(rows)
    # A damaged row is passed over here, so that it is refused as a fault of the matrix.
    below = [row for row in rows if width > 2 and _width(row) == width and _has_values(row)]
    start = rows.index(below[0]) if len(below) > 1 else len(rows)
    if start >= min(MAX_TITLES, len(rows)) or 2 * len(below) <= len(rows) - start:
        return None
    if options.header is not False and _names_by_number(below, start, options.header):
        start, below = start + 1, below[1:]
    elif start > 1 and _width(rows[start - 2]) == width and _has_values(rows[start - 1], but=1):
        start -= 1
    header = rows[start - 1] if start and options.header is not False else None
    if header and vocabulary.named_ends(header.cells):
        return None
    if header and (_width(header) not in (width - 1, width) or len(header.filled) < 2):
        header = None
    above = rows[: start - bool(header)]
    if len(below) < 2 or any(_has_values(row) and len(row.filled) > 2 for row in above):
        return None
    row_names = _has_row_names(header, below)
    names = [row.cells[0] for row in below]
    if row_names and len(set(names)) < len(names) and not (header and not header.cells[0]):
        return None
    sure = _signs(header, below, row_names)
    if sure is None:
        return None
    line = (header or below[0]).line
    return Matrix(line, bool(header), row_names, padding, titles + above, sure)


def has_matrix_columns(names: list[str], table: list[list[str]], ends: tuple[int, int]) -> bool:
    """Whether the ends were picked from a matrix that has other columns too."""
    flags = [k for k, cells in enumerate(table) if {"0", "1"} == set(cells) - {""}]
    headings = {name for name in names if not is_number(name)} - {""}
    mirrored = any(len(headings & set(cells)) > max(2, len(cells) / 2) for cells in table)
    picked = len(flags) > 2 and len(table[0]) > 2 and not set(flags).isdisjoint(ends)
    return not vocabulary.named_ends(names) and (mirrored or picked)


def _without_padding(rows: list[Row]) -> tuple[list[Row], int]:
    """Less the empty cells that end every row, and how many those are."""
    width = _usual_width(rows)
    full = [row.cells for row in rows if _width(row) == width]
    padding = min(len(list(takewhile(not_, reversed(cells)))) for cells in full)
    if not padding:
        return rows, 0
    return [replace(row, cells=row.cells[: len(full[0]) - padding]) for row in rows], padding


def _usual_width(rows: list[Row]) -> int:
    return max(multimode(map(_width, rows[len(rows) // 2 :])))


def _width(row: Row) -> int:
    """Very long lines are cut in the sample, and count as equally wide."""
    cut = len(row.cells) > _SAMPLE_COLUMNS + 1 and len(row.text.encode()) > LINE_LIMIT - 4
    return LINE_LIMIT if cut else len(row.cells)


def _value(cell: str) -> float | None:
    if is_number(cell):
        return float(cell.replace(",", "."))
    return 1 if re.fullmatch(TRUE, cell) else 0 if re.fullmatch(NOTHING, cell) else None


def _values(rows: list[Row], skipped: int) -> np.ndarray:
    table = [row.cells[skipped : skipped + _SAMPLE_COLUMNS] for row in rows]
    return np.array([list(map(_value, cells)) for cells in table], float)


def _has_values(row: Row, but: int = 0) -> bool:
    return sum(_value(cell) is None for cell in row.cells[1 : 1 + _SAMPLE_COLUMNS]) <= but


def _is_binary(values: np.ndarray) -> bool:
    """Equal rows may be those of a star: `1 0 1`, `2 0 1`."""
    return bool(np.isin(values, (0, 1)).all() and (values != values[0]).any())


def _has_zero_pairs(values: np.ndarray) -> bool:
    """In an edge list, these would be many loops at node 0."""
    return bool(np.count_nonzero(~values[:, :2].any(axis=1)) >= max(2, len(values) / 10))


def _names_by_number(rows: list[Row], start: int, wanted: bool | None) -> bool:
    """Whether the first of these rows is a header, though it holds numbers."""
    (corner, *names), below = rows[0].cells, rows[1:]
    if len(set(names)) < len(names) or not all(names):
        return False
    if (wanted and not start) or (not corner and all(row.cells[0] for row in below)):
        return True
    if len(names) > 2 and set(names) == {row.cells[0] for row in below} - {corner}:
        return not is_number(corner)
    counting = rows[0].cells == list(map(str, range(len(names) + 1)))  # pandas' default
    square = counting and len(below) == len(names) + 1 and is_adjacency(_values(below, 0))
    wide = len(names) > 2 and not start
    values = _values(below, 1)
    larger = not is_number(corner) and _values(rows[:1], 1).min() > values.max()
    return square or (wide and (_is_binary(values) or (larger and _has_zero_pairs(values))))


def _has_row_names(header: Row | None, rows: list[Row]) -> bool:
    names = [row.cells[0] for row in rows]
    if header and (_width(header) < _width(rows[0]) or not header.cells[0]):
        return True
    if any(_value(name) is None for name in names):
        return True
    # Numbers are names if they all differ, unless the table is square with them.
    return len(set(names)) == len(names) > 2 and len(names) != len(rows[0].cells)


def _signs(header: Row | None, rows: list[Row], row_names: bool) -> bool | None:
    """None for what looks like an edge list, and else whether it is surely a matrix."""
    values = _values(rows, row_names)
    height, width = len(rows), len(rows[0].cells) - row_names
    names = [row.cells[0] for row in rows]
    columns = header.cells[-width:] if header else []
    worded = row_names and not any(map(is_number, names))
    cornered = bool(header and row_names and (len(header.cells) == width or not header.cells[0]))
    if any(map(vocabulary.is_attribute, columns[:3])) and width < 5 and set(columns) != set(names):
        return None
    shared = len({*map(str.lower, names)} & {*map(str.lower, columns)}) if row_names else 0
    # pandas heads a narrow edge list with the same numbers that it gives its rows.
    default = columns == list(map(str, range(width)))
    if 2 * shared > max(min(height, width), 0 if worded else height) and not (
        default and width < 5
    ):
        return True
    if _is_binary(values) and (width > 2 or cornered) and (height > 2 or width > 3 or worded):
        return True
    if height == width or width > height >= SAMPLE_LINES - MAX_TITLES:
        block = values[: values.shape[1]]
        mirrored = width > 3 and np.array_equal(block, block.T)
        if mirrored or is_adjacency(block):
            return mirrored or not block.diagonal().any() or width > _SAMPLE_COLUMNS
    if width > 2 and (cornered or not row_names or (worded and header)) and _has_zero_pairs(values):
        return bool(header)
    numbered = width > 2 and len({re.sub(r"\d+$", "", name) for name in columns}) == 1
    listing = (width < 4 or not worded) and (default or vocabulary.counted_ends(columns))
    if row_names and (numbered or (worded and cornered)) and not listing:
        return worded and width > 2
    return None
