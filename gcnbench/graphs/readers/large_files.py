"""Large files of integer ids, read a piece at a time: an NPY array, or a plain edge list.

They give the graph and the notes of the reader that holds the whole file. That reader gets any
file that is not as plain, and so it names every fault.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow.compute as pc

from gcnbench.base.errors import UsageError
from gcnbench.base.progress import tracked
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.disk_array import LARGE_BYTES, DiskArray, drop_pages, pieces_of
from gcnbench.graphs.readers import edge_list, metis
from gcnbench.graphs.readers.assemble import from_pieces
from gcnbench.graphs.readers.edge_list.ambiguity import FirstRow
from gcnbench.graphs.readers.edge_list.declared import count_line, read_declared
from gcnbench.graphs.readers.edge_list.ids import plain_integers
from gcnbench.graphs.readers.edge_list.layout import Layout, find_layout
from gcnbench.graphs.readers.formats import text_reader
from gcnbench.graphs.readers.npy import TRANSPOSED, large_table
from gcnbench.graphs.readers.numbering import number_pieces
from gcnbench.graphs.readers.rows import table_of_text
from gcnbench.graphs.readers.source import Source, counted
from gcnbench.graphs.readers.text import decode
from gcnbench.graphs.readers.text_table.comments import Cleaner
from gcnbench.graphs.readers.text_table.matrix import find_matrix
from gcnbench.graphs.readers.text_table.sample import read_sample
from gcnbench.graphs.spool import Spool

BLOCK_BYTES, TOP_BYTES, PLACES, PLACE_BYTES = 2**22, 2**17, 256, 2**11
_NUMERALS = b"0123456789.+-eE\r\n"


class NotPlain(Exception):
    """The file is one for the other readers."""


def read_large(source: Source, path: Path) -> Dataset | None:
    options, source = source.options, replace(source, notes=list(source.notes))
    if options.weighted or options.bipartite:
        return None
    with suppress(NotPlain, OSError):
        if array := large_table(source, path):
            return _read_array(source, array)
        if path.is_file() and path.stat().st_size >= LARGE_BYTES and not options.names:
            with path.open("rb") as file:
                return _read_text(source, file, path.stat().st_size)
    return None


def _read_array(source: Source, array: DiskArray) -> Dataset:
    columns = source.options.columns
    if array.dtype.kind not in "iu" or max(array.shape) <= 3:
        raise NotPlain
    if len(array) == 2 and columns in (None, ("rows",)):
        array = array.transposed()
        if not columns:
            source.note(TRANSPOSED)
    elif array.shape[1] != 2 or columns not in (None, ("1", "2")):
        raise NotPlain
    kind = np.uint64 if array.dtype.kind == "u" and array.dtype.itemsize == 8 else np.int64
    ids, ends = number_pieces(lambda: (own.astype(kind) for own in pieces_of(array)), len(array))
    return from_pieces(source, ids, ends())


def _read_text(source: Source, file: IO[bytes], size: int) -> Dataset:
    try:
        source = decode(source.with_data(_excerpt(file, size)))
        layout, check_count = _layout(source)
    except UsageError:
        raise NotPlain from None
    top, rows = layout.rows[0], Spool()
    file.seek(0)
    start, lines = sum(map(len, islice(file, top.line - 1))), top.line - 1
    if file.readline().strip() != top.text.strip().encode():  # it has other line ends
        raise NotPlain
    file.seek(start)
    for block in tracked("reading the edges", _blocks(file), size):
        rows.append(_ends(block, layout))
        lines += block.count(b"\n") + (not block.endswith(b"\n"))
    # A first row that counts the others, as in METIS, is a multiple of a quarter of them.
    counts = [int(cell) for cell in top.cells if re.fullmatch("[0-9]{1,18}", cell)]
    if len(rows) < 2 or any(count and not 4 * count % (len(rows) - 1) for count in counts):
        raise NotPlain
    check_count(len(rows), lines)
    ids, ends = number_pieces(rows.__iter__, len(rows))
    if not layout.header and source.options.header is None:
        FirstRow(source, layout, ids, len(rows), ends).check_numbers()
    numbered = ends()
    del rows, ends  # so that their file goes once it is read
    return from_pieces(source, ids, numbered)


def _excerpt(file: IO[bytes], size: int) -> bytes:
    """Whole lines from the top, and from all over the rest."""
    parts = [file.read(TOP_BYTES).rpartition(b"\n")[0]]
    for start in range(TOP_BYTES, size, max(size // PLACES, PLACE_BYTES)):
        file.seek(start)
        parts.append(file.read(PLACE_BYTES).partition(b"\n")[2].rpartition(b"\n")[0])
    if not parts[0]:
        raise NotPlain
    return b"\n".join(parts) + b"\n"


def _layout(excerpt: Source) -> tuple[Layout, Callable[[int, int], None]]:
    """And the check of a count of edges that its comments declare."""
    if (
        text_reader(excerpt) not in (edge_list.read, metis.read)
        or excerpt.options.format == "metis"
    ):
        raise NotPlain
    sample = read_sample(excerpt)
    declared, counts = read_declared(sample.comments), count_line(excerpt, sample)
    odd = declared.kind or (counts and counts[1]) or sample.dictionary or not sample.skip_hashtags
    if odd or find_matrix(excerpt, sample.rows):
        raise NotPlain
    layout = find_layout(excerpt, sample)
    header, top, columns = layout.header, layout.rows[0], layout.columns
    if layout.transposed or max(columns.source, columns.target) >= len(top.cells):
        raise NotPlain
    if header and (len(header.cells) != len(top.cells) or all(map(str.isdecimal, header.cells))):
        raise NotPlain
    cleaner = Cleaner(excerpt, sample.skip_hashtags)
    list(cleaner.lines(top.line, layout.separator))
    if cleaner.comments:
        excerpt.note(f"Skipped {counted(cleaner.comments, 'comment line')}.")
    return layout, partial(declared.check_count, excerpt)


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    while block := file.read(BLOCK_BYTES) + file.readline():
        drop_pages(file, file.tell() - len(block), file.tell())
        yield block


def _ends(block: bytes, layout: Layout) -> np.ndarray:
    """E x 2. Every row has to be as wide as the first, and full of numerals."""
    top, columns = layout.rows[0], layout.columns
    separator = "\t" if layout.separator == " " and "\t" in top.text else layout.separator
    if block.translate(None, _NUMERALS + separator.encode()):
        raise NotPlain
    if (table := table_of_text(block, separator, len(top.cells))) is None:
        raise NotPlain
    full = all(pc.min(pc.binary_length(cells)).as_py() != 0 for cells in table.columns)
    ends = plain_integers((table[columns.source], table[columns.target])) if full else None
    if ends is None or ends.dtype != np.int64:
        raise NotPlain
    return ends.T
