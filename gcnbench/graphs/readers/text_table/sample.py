"""The first lines of a table, from which its layout is worked out."""

import io
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import pyarrow as pa

from gcnbench.graphs.readers.numerals import SPREADSHEET_ERROR
from gcnbench.graphs.readers.rows import split_line
from gcnbench.graphs.readers.source import Source
from gcnbench.graphs.readers.text_table.comments import are_comments, cut_trailing_comments
from gcnbench.graphs.readers.text_table.separators import find_separator

SAMPLE_LINES, LINE_LIMIT = 300, 2**14
_HASHTAG_SECOND = rf'(?m)^#?[^\s,;|#%"]+[,;|\t ] *(?!{SPREADSHEET_ERROR})#[^\W\d]'
_DICTIONARY = r"""(?<![,;|])([,;|\t ])\{(?:\}|['"].*)\s*$"""
_OPENS, _CLOSES = r'(?:^|[\s,;|])"(?:[^"]|"")*+$', r'(?:[^"]|"")*+"(?:[\s,;|]|$)'
_ITEM = r"""[-+\d.e ,]++|'[^'\n]*+'|"[^"\n]*+"|np\.\w++|True|False|None"""
_TUPLE = rf"\((?:{_ITEM}|\((?:{_ITEM}|\((?:{_ITEM})*+\))*+\))*+\)"
_TUPLE_ROW = r"(?m)^(?:{0}{1}{0}|{0}{1}{2}{1}\{{|{2}{1}{0}{1}\{{)".format(
    _TUPLE, r"[ \t,;|]", r'[^\s,;|"]++'
)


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


@dataclass
class Sample:
    lines: dict[int, str]  # by number; neither blank nor comments
    comments: dict[int, str]
    skip_hashtags: bool  # whether `#word` begins a comment
    dictionary: str  # what stands before the `{` of NetworkX's attributes
    separator: str

    @cached_property
    def rows(self) -> list[Row]:
        """Those that are not empty."""
        rows = (Row.parse(line, text, self.separator) for line, text in self.lines.items())
        return [row for row in rows if row.filled]


def read_sample(source: Source, of_nodes: bool = False) -> Sample:
    options = source.options
    numbered = islice(enumerate(io.BytesIO(source.data), 1), options.skip_lines, None)
    filled = (
        (number, raw[:LINE_LIMIT].decode(errors="ignore").rstrip("\n"))
        for number, raw in numbered
        if raw.strip(b" \t\n\v\f,;")
    )
    lines: dict[int, str] = {}
    comments: dict[int, str] = {}
    skip_hashtags = options.comments
    while len(lines) < SAMPLE_LINES and (batch := dict(islice(filled, SAMPLE_LINES))):
        if skip_hashtags is None:  # where a target is `#word`, so may a source be
            skip_hashtags = not re.search(_HASHTAG_SECOND, "\n".join(batch.values()))
        texts = pa.array(batch.values(), pa.string())
        cut = cut_trailing_comments(texts, bool(options.comments)).to_pylist()
        for number, text, comment in zip(
            batch, cut, are_comments(texts, skip_hashtags), strict=True
        ):
            if not comment:
                lines[number] = text
            elif len(comments) < SAMPLE_LINES:
                comments[number] = batch[number].strip()

    lines, separator = _records(lines), None
    if lines and (hint := re.fullmatch(r'(?i)"?sep=([^\w"])"?[,;\s]*', lines[min(lines)])):
        separator = hint[1]  # Excel's way to name it
        del lines[min(lines)]
    found = [mark[1] for text in lines.values() if (mark := re.search(_DICTIONARY, text))]
    dictionary = found[0] if 2 * len(found) >= len(lines) > 0 else ""
    if dictionary:
        lines = {number: text.partition(dictionary + "{")[0] for number, text in lines.items()}
    separator = options.separator or separator or find_separator(source, lines, of_nodes)
    return Sample(lines, comments, skip_hashtags is not False, dictionary, separator)


def columns_of(rows: list[Row], width: int) -> list[list[str]]:
    """A cell is empty where its row is too short."""
    return [[row.cells[k] if k < len(row.cells) else "" for row in rows] for k in range(width)]


def quote_tuples(source: Source) -> Source:
    """NetworkX writes a node that is a tuple as Python does, with separators in it."""
    if not re.search(_TUPLE_ROW.encode(), source.data[: 2**16]):
        return source

    def quoted(found: re.Match[bytes]) -> bytes:
        return b'"%s"' % found[1].replace(b'"', b'""') if found[1] else found[0]

    cells = rf"\{{.*|(?<![^\s,;|])({_TUPLE})(?![^\s,;|])"
    return source.with_data(re.sub(cells.encode(), quoted, source.data))


def _records(lines: dict[int, str]) -> dict[int, str]:
    """Lines joined where a quoted cell goes on in the next few."""
    numbers, texts, start, records = list(lines), list(lines.values()), 0, {}
    while start < len(texts):
        text, end = texts[start], start + 1
        for following in range(end, min(start + 9, len(texts))):
            if text.count('"') % 2 == 0 or not re.search(_OPENS, text):
                break
            if re.match(_CLOSES, texts[following]):
                text, end = " ".join(texts[start : following + 1]), following + 1
            elif '"' in texts[following]:
                break
        records[numbers[start]], start = text[: 4 * LINE_LIMIT], end
    return records
