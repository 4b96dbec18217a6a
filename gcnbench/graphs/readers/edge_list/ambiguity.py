"""Refuse or note what may be misread, by the signs that show only once every id is known."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnbench.base.errors import UsageError
from gcnbench.graphs.readers.edge_list.ids import AS_WRITTEN
from gcnbench.graphs.readers.edge_list.layout import Layout
from gcnbench.graphs.readers.numerals import MISSING, NUMBER, SPREADSHEET_ERROR
from gcnbench.graphs.readers.rows import first, matches, split_line, to_numpy
from gcnbench.graphs.readers.source import Source, shown
from gcnbench.graphs.readers.text_table import vocabulary

BY_CHANCE = 20  # below so many edges, a first row may well agree with their counts by chance
_HEADER_KEY = "set graph.header=true to skip it, or graph.header=false to keep it"
_PUNCTUATED = r"[(\[{]+-?\d+[,;]?|-?\d+[)\]},;]+|[^:]+:"
_FOOTER = rf"{vocabulary.TOTAL}|(?i:count:?)|\(\d+"


@dataclass
class AmbiguityCheck:
    source: Source
    layout: Layout
    ids: pa.Array  # of each node
    ends: np.ndarray  # node numbers, 2 x E
    lines: np.ndarray  # of each edge

    def run(self, hashtags: list[tuple[int, str]], by_networkx: bool) -> None:
        """`hashtags` are the comments that may as well begin with a name."""
        options, named = self.source.options, pa.types.is_string(self.ids.type)
        if named and not options.names:
            self._check_names()
        if named and options.comments is None:
            self._check_comments(hashtags)
        if not self.layout.header and options.header is None and len(self.lines) > 1:
            if named:
                self._check_first_names()
            elif not by_networkx:  # which writes no counts
                self._first_row().check_numbers()

    def _first_use(self, nodes: np.ndarray) -> tuple[str, int]:
        used = nodes[self.ends]
        row = first(used.any(axis=0)) or 0
        return shown(self.ids[self.ends[used[:, row].argmax(), row]].as_py()), self.lines[row]

    def _refusal(self, nodes: np.ndarray, cause: str, remedy: str = AS_WRITTEN) -> UsageError:
        name, line = self._first_use(nodes)
        return self.source.error(f"the id {name} {cause}; {remedy}", line)

    def _check_names(self) -> None:
        odd = matches(self.ids, f"{SPREADSHEET_ERROR}|{_PUNCTUATED}")
        if odd.any():
            if (errors := matches(self.ids, SPREADSHEET_ERROR)).any():
                raise self._refusal(errors, "is a spreadsheet's error")
            if odd[self.ends].all(axis=1).any():
                raise self._refusal(odd, "has punctuation that no edge list has")
        words = ~matches(self.ids, NUMBER)
        if not words.any():
            unpadded = pc.replace_substring_regex(self.ids, r"^(-?)0+(\d)", r"\1\2")
            if len(unpadded.unique()) < len(self.ids) and not self.source.options.bipartite:
                self.source.guess(f"Took ids such as 007 and 7 as different nodes; {AS_WRITTEN}.")
            return
        elsewhere = words[self.ends[:, 1:]].any()
        if words.all() or (elsewhere and 2 * words[self.ends].sum() > self.ends.size):
            return
        if (matches(self.ids, f"{MISSING}|{_FOOTER}") == words).all():
            raise self._refusal(words, "is a missing value or a total, among numbers")
        if not elsewhere and len(self.lines) > 1:
            if not self.layout.header and self.source.options.header is None:
                raise self._refusal(words, "may be part of a title, above numbers", _HEADER_KEY)
            if self.layout.header and words[self.ends[:, 0]].all():
                raise self._refusal(words, "may be a unit or a second header, above numbers")
        name, line = self._first_use(words)
        # Where a whole side is named, the graph joins two kinds of node.
        tell = self.source.note if words[self.ends].all(axis=1).any() else self.source.guess
        tell(f"The ids mix numbers with names, first {name} on line {line}; {AS_WRITTEN}.")

    def _check_comments(self, hashtags: list[tuple[int, str]]) -> None:
        keys = "set graph.comments=true if it is a comment, and graph.comments=false if not"
        if self.layout.separator != " ":
            trailing = to_numpy(pc.match_substring(self.ids, " # "))
            if trailing.any():
                raise self._refusal(trailing, "may end in a comment", keys)
        width, header = len(self.layout.rows[0].cells), self.layout.header
        for line, text in hashtags:
            cells = split_line(text[:4096], self.layout.separator)
            if len(cells) == width > 1 and (not header or line > header.line):
                within = header or line > self.lines[0]
                if within or pc.index(self.ids, cells[1]).as_py() >= 0:
                    raise self.source.error(f"{shown(text)} may be an edge; {keys}", line)

    def _first_row(self) -> "FirstRow":
        return FirstRow(self.source, self.layout, self.ids, len(self.lines), lambda: [self.ends])

    def _check_first_names(self) -> None:
        """A header of unknown words reads as an edge whose ends appear nowhere else."""
        row, names = self.layout.rows[0], self.ids.take(self.ends[:, 0]).to_pylist()
        wordy = all(re.fullmatch(r"[^\W\d]{2}\D*[12]?", name) for name in names)
        if all(re.fullmatch("[A-Za-z]", name) for name in names):  # `x,y` above longer names
            wordy = matches(self.ids, ".").sum() == 2
        if not wordy or names[0] == names[1] or not self._first_row().is_apart():
            return
        if pc.sum(pc.starts_with(self.ids, names[0][:-1])).as_py() > 2 and names[0][-1].isdigit():
            return  # user1, user2, user3
        connected = len(self.ids) < self.ends.size and self.layout.separator != " "
        set_off = self.lines[1] > row.line + 1
        cause = f"{shown(row.text)} may be a header or title, as its names appear nowhere else"
        paired = names[1] == names[0].removesuffix("1") + "2"
        if connected or set_off or paired or any(map(vocabulary.is_heading, names)):
            raise self.source.error(f"{cause}; {_HEADER_KEY}", row.line)
        self.source.guess(f"Line {row.line} was read as an edge, but {cause}; {_HEADER_KEY}.")


@dataclass
class FirstRow:
    """The first edge, which may be none, beside the later ones."""

    source: Source
    layout: Layout
    ids: pa.Array
    rows: int
    ends: Callable[[], Iterable[np.ndarray]]  # node numbers, in pieces of 2 x E

    def __post_init__(self) -> None:
        self.first = next(iter(self.ends()))[:, 0]

    def _later(self) -> Iterator[np.ndarray]:
        pieces = (piece if k else piece[:, 1:] for k, piece in enumerate(self.ends()))
        return (piece for piece in pieces if piece.size)

    def is_apart(self) -> bool:
        return not any((piece == node).any() for piece in self._later() for node in self.first)

    def _may_be_pandas_header(self) -> bool:
        """`0,1` is also the first edge of many a sorted list, and there it fits the rest."""
        cells = self.layout.rows[0].cells
        if self.layout.separator == " " or cells != list(map(str, range(len(cells)))):
            return False
        if self.is_apart():
            return True
        surplus, falls = np.zeros(len(self.ids), np.int64), np.zeros(2, bool)
        last = np.zeros((2, 1), np.int32)
        for piece in self._later():
            if len(cells) == 2 and (piece.max(axis=0) == 1).any():
                return False  # the edge is there either way
            np.add.at(surplus, piece[0], 1)
            np.subtract.at(surplus, piece[1], 1)
            falls, last = falls | (np.diff(piece, prepend=last) < 0).any(axis=1), piece[:, -1:]
        return not surplus.any() or bool(falls.all())

    def check_numbers(self) -> None:
        row, (one, other) = self.layout.rows[0], self.ids.take(self.first).to_pylist()
        if (last := len(self.ids) - 1) in self.first:
            last = max(int(piece.max()) for piece in self._later())
        edges, top = self.rows - 1, self.ids[last].as_py()
        cause = f"{shown(row.text)} may count the nodes and edges below it; {_HEADER_KEY}"
        beyond = min(one, other) >= top and max(one, other) > top + 1
        counting = edges in (one, other) and 0 <= len(self.ids) - (one + other - edges) <= 2
        if edges >= BY_CHANCE and (beyond or counting):
            raise self.source.error(cause, row.line)
        if other == edges and one >= top and max(one, other) > 1:
            self.source.guess(f"Line {row.line} was read as an edge, but {cause}.")
        elif self._may_be_pandas_header():
            self.source.guess(
                f"Line {row.line} was read as an edge, but may be pandas' default header; "
                f"{_HEADER_KEY}."
            )
