"""Text to rows of cells that know their line numbers.

Arrow splits the text a block at a time. From the first block whose quoting is beyond it,
such as a line break within a cell, the csv module does.
"""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from gcnbench.graphs.readers.source import Source

BLOCK_BYTES, BLOCK_ROWS = 2**22, 2**14
Lines = tuple[pa.Array, np.ndarray]  # texts and their numbers


@dataclass
class Rows:
    cells: pa.Array  # of all rows, trimmed and unquoted
    starts: np.ndarray
    widths: np.ndarray
    filled: np.ndarray  # the width up to the last cell that is not empty
    lines: np.ndarray

    def column(self, index: int) -> pa.Array:
        """Empty where a row is too short."""
        absent = self.widths <= index
        if not absent.any():
            return self.cells.take(self.starts + index)
        return self.cells.take(pa.array(self.starts + index, mask=absent)).fill_null("")

    def where(self, keep: np.ndarray) -> "Rows":
        parts = self.starts, self.widths, self.filled, self.lines
        return self if keep.all() else Rows(self.cells, *(part[keep] for part in parts))


def to_numpy(array: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)


def matches(texts: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which texts match as a whole."""
    return to_numpy(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def first(found: np.ndarray) -> int | None:
    return int(found.argmax()) if found.any() else None


def read_lines(source: Source) -> Iterator[Lines]:
    data, start, number = source.data, 0, 1
    while start < len(data):
        end = data.find(b"\n", start + BLOCK_BYTES)
        end = len(data) if end < 0 else end
        texts = pc.split_pattern(pa.array([data[start:end]], pa.string()), "\n").values
        yield texts, np.arange(number, number + len(texts))
        start, number = end + 1, number + len(texts)


def without(lines: Lines, unwanted: np.ndarray) -> Lines:
    return (lines[0].filter(~unwanted), lines[1][~unwanted]) if unwanted.any() else lines


def split_rows(source: Source, blocks: Iterable[Lines], separator: str) -> Iterator[Rows]:
    """Rows without content are left out. A space stands for any run of spaces and tabs."""
    remaining, has_quotes = iter(blocks), b'"' in source.data
    for texts, numbers in remaining:
        if separator == " ":
            split = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(texts))
            cells = split.values
        else:
            split = pc.split_pattern(texts, separator)
            cells = pc.ascii_trim_whitespace(split.values)
        if has_quotes and (quoted := to_numpy(pc.starts_with(cells, '"'))).any():
            closed = to_numpy(pc.ends_with(cells, '"')) & (
                to_numpy(pc.count_substring(cells, '"')) == 2
            )
            if (quoted & ~closed).any():
                if (rows := _even_rows(texts, numbers, separator)) is not None:
                    yield from rows
                    continue
                yield from _quoted_rows(source, chain([(texts, numbers)], remaining), separator)
                return
            cells = pc.if_else(quoted, pc.ascii_trim(cells, '" \t'), cells)
        yield from _rows(cells, split.offsets.to_numpy(), numbers)


def rows_below(source: Source, line: int, comment: str) -> Iterator[Rows]:
    """The rows after a line, less those that begin with the mark `comment`."""

    def blocks() -> Iterator[Lines]:
        for texts, numbers in read_lines(source):
            comments = to_numpy(pc.starts_with(pc.ascii_ltrim_whitespace(texts), comment))
            yield without((texts, numbers), comments | (numbers <= line))

    return split_rows(source, blocks(), " ")


def all_cells(source: Source, blocks: Iterable[Rows]) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Of ragged rows: each cell that is not empty, its line, and its place in its row."""
    found = []
    for rows in blocks:
        row = np.repeat(np.arange(len(rows.lines)), rows.filled)
        place = np.arange(len(row)) - (rows.filled.cumsum() - rows.filled)[row]
        cells = rows.cells.take(rows.starts[row] + place)
        kept = to_numpy(pc.binary_length(cells)) > 0
        found.append((cells.filter(kept), rows.lines[row[kept]], place[kept]))
    if not found:
        raise source.error("it holds no edges")
    texts, lines, places = zip(*found, strict=True)
    return pa.concat_arrays(texts), np.concatenate(lines), np.concatenate(places)


def split_line(text: str, separator: str) -> list[str]:
    """One line's cells, for a look at the top of a file. It forgives what split_rows refuses."""
    reader = csv.reader([_tidier(separator)(text)], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader)]


def _tidier(separator: str) -> Callable[[str], str]:
    """Spells a line's quotes and spaces as the csv module wants them."""
    if separator == " ":  # R's write.table escapes a quote with a backslash
        return lambda text: text.strip().replace("\t", " ").replace('\\"', '""')
    padding = re.compile(f'" +(?={re.escape(separator)}|$)')
    return lambda text: padding.sub('"', text) if '" ' in text else text


def table_of_text(data: bytes | pa.Buffer, separator: str, width: int) -> pa.Table | None:
    """Every cell as a string. None unless Arrow finds that many in each row."""
    names = list(map(str, range(width)))
    try:
        return arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(use_threads=False, column_names=names),
            arrow_csv.ParseOptions(delimiter=separator),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None


def _even_rows(texts: pa.Array, numbers: np.ndarray, separator: str) -> Iterator[Rows] | None:
    """By Arrow's CSV parser. None unless each line is a row of strict CSV, all of one width."""
    texts, numbers = without((texts, numbers), matches(texts, r"\s*"))
    mark = f"\\x{ord(separator):02x}"
    cell = f'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
    if separator == " " or not matches(texts, f"{cell}(?:{mark}{cell})*").all():
        return None
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "\n")[0].as_buffer()
    width = len(split_line(texts[0].as_py()[: 2**16], separator))
    if (table := table_of_text(text, separator, width)) is None:
        return None
    by_column = pa.concat_arrays([chunk for column in table.columns for chunk in column.chunks])
    cells = by_column.take(np.arange(len(by_column)).reshape(width, -1).T.ravel())
    return _rows(pc.ascii_trim_whitespace(cells), np.arange(0, len(cells) + 1, width), numbers)


def _quoted_rows(source: Source, blocks: Iterable[Lines], separator: str) -> Iterator[Rows]:
    tidy, record = _tidier(separator), []

    def feed() -> Iterator[str]:
        for texts, numbers in blocks:
            for text, number in zip(texts.to_pylist(), numbers.tolist(), strict=True):
                record.append(number)
                yield tidy(text) + "\n"

    cells: list[str] = []
    offsets = [0]
    lines: list[int] = []

    def gathered() -> Iterator[Rows]:
        trimmed = pc.ascii_trim_whitespace(pa.array(cells, pa.string()))
        return _rows(trimmed, np.array(offsets), np.array(lines, np.int64))

    try:
        for row in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
            cells += row or [""]
            offsets.append(len(cells))
            lines.append(record[0])
            record.clear()
            if len(lines) == BLOCK_ROWS:
                yield from gathered()
                cells, offsets, lines = [], [0], []
    except csv.Error as error:
        cause = f"a quote is not closed where its cell ends ({error})"
        raise source.error(cause, record[0]) from None
    yield from gathered()


def _rows(cells: pa.Array, offsets: np.ndarray, lines: np.ndarray) -> Iterator[Rows]:
    starts, widths = offsets[:-1], np.diff(offsets)
    present, filled = to_numpy(pc.binary_length(cells)) > 0, widths
    if not present.all():
        ends = np.maximum.reduceat(np.arange(1, len(cells) + 1) * present, starts)
        filled = np.maximum(ends - starts, 0)
    if filled.any():
        yield Rows(cells, starts, widths, filled, lines).where(filled > 0)
