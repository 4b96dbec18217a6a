"""Excel's sheets as CSV text, since people type titles and totals into them as into text."""

import csv
import io
import warnings
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from gcnbench.graphs.readers.source import Source

SHEET_ROWS = 2**20  # the most that Excel has


def sheets_as_text(source: Source) -> dict[str, Callable[[], bytes]]:
    """Each sheet that is not empty, with the values that its formulas had when it was saved."""
    import openpyxl

    with source.parsing("the workbook"), warnings.catch_warnings(action="ignore"):
        stream = io.BytesIO(source.data)
        source.check_room(sum(part.file_size for part in zipfile.ZipFile(stream).infolist()))
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        texts = {s.title: source.gather("the workbook", _lines(source, s)) for s in book.worksheets}
    return {name: partial(bytes, text) for name, text in texts.items() if text.strip(b',"\n')}


def _lines(source: Source, sheet: Any) -> Iterator[bytes]:
    """A line for each row, so that a message gives the row's own number."""
    sheet.reset_dimensions()  # which a file may state wrongly
    rows, width = [], 0
    for row in islice(sheet.iter_rows(values_only=True), SHEET_ROWS + 1):
        rows.append(row)
        source.check_room(len(rows) * (width := max(width, len(row))))
    if len(rows) > SHEET_ROWS:
        raise ValueError("it has more rows than a sheet can")
    for row in rows:
        cells = ["" if cell is None else " ".join(str(cell).splitlines()) for cell in row]
        csv.writer(line := io.StringIO(), lineterminator="\n").writerow(
            cells + [""] * (width - len(row))
        )
        yield line.getvalue().encode()
