"""The layout of an edge list, from a sample of its first lines."""

import re
from dataclasses import dataclass, replace

from gcnbench.graphs.readers.edge_list.columns import Columns, choose_columns
from gcnbench.graphs.readers.numerals import is_fraction, is_number
from gcnbench.graphs.readers.source import Source
from gcnbench.graphs.readers.text_table.comments import HASHTAG
from gcnbench.graphs.readers.text_table.edge_clues import EdgeClues
from gcnbench.graphs.readers.text_table.header import find_header
from gcnbench.graphs.readers.text_table.sample import Row, Sample


@dataclass
class Layout:
    separator: str
    header: Row | None
    rows: list[Row]  # the first rows of data
    columns: Columns
    transposed: bool = False  # two long rows, as NumPy saves 2 x E


def find_layout(source: Source, sample: Sample) -> Layout:
    options, separator = source.options, sample.separator
    clues = EdgeClues(source, sample) if sample.rows else None
    header, rows = find_header(sample, clues) if clues else (None, [])
    if not (clues and rows):
        tags = any(re.fullmatch(HASHTAG, text) for text in sample.comments.values()) or header
        hint = "; if names begin with # or %, set graph.comments=false"
        raise source.error(f"it holds no edges{hint if tags and b'#' in source.data else ''}")
    if clues.asked and not header and options.header is None:
        header = rows[0]  # so that a wrong name is refused with the right ones
    if options.transposed or (not header and not options.columns and _two_long_rows(rows)):
        read_as = "Read the rows as 2 x E: each column is an edge"
        if options.transposed or len(rows[0].filled) > 8:
            source.note(f"{read_as}.")
        else:
            source.guess(f"{read_as}; set graph.columns=rows if so, and graph.columns=1:2 if not.")
        return Layout(separator, None, rows, Columns(0, 1), transposed=True)
    if sample.dictionary:  # the cleaner puts its weight in its place
        plain = choose_columns(source.with_options(weighted=False), header, rows, separator)
        columns = replace(plain, weight=len(rows[0].cells) if options.weighted else None)
        return Layout(separator, None, rows, columns)
    return Layout(separator, header, rows, choose_columns(source, header, rows, separator))


def _two_long_rows(rows: list[Row]) -> bool:
    """Up to four cells may be an edge with a weight and a time."""
    if len(rows) != 2 or min(len(row.filled) for row in rows) < 5:
        return False
    cells = [cell for row in rows for cell in row.filled[:100]]
    return all(is_number(cell) and not is_fraction(cell) for cell in cells)
