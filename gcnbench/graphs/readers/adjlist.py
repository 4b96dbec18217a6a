"""Adjacency lists: each row has a node, and then its neighbours.

NetworkX's parser would cut the name `C#` short, and tell `7` from `7.0`.
"""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnbench.base.errors import UsageError
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.edge_list.ids import AS_WRITTEN, number_ids
from gcnbench.graphs.readers.numbering import from_ids
from gcnbench.graphs.readers.numerals import NUMBER
from gcnbench.graphs.readers.rows import all_cells, first, matches, read_lines, split_rows, to_numpy
from gcnbench.graphs.readers.source import Source, shown
from gcnbench.graphs.readers.text_table import vocabulary
from gcnbench.graphs.readers.text_table.sample import quote_tuples
from gcnbench.graphs.readers.text_table.separators import NAMES, choices, undecided

NETWORKX_HEADER = rb"\s*(?:#.*\n)+# GMT .*\n# ?.*\n"  # of an adjacency list
_QUOTED = rb'"[^"\n]*"'
_NUMBERS_ALONE = rb"[-+.\d\s,;|:>\"]*"
_AFTER_NODE = rb'(?m)^((?:"[^"\n]*"|[^"\n:])+?)(?::(?!\S)|[ \t]-+>(?!\S))|^([ \t]*\d+):'
_COMMENT_KEYS = "set graph.comments=true if it begins a comment, and graph.comments=false if not"


@dataclass
class _Lists:
    cells: pa.Array
    lines: np.ndarray  # of each cell
    heads: np.ndarray  # which cells begin their row

    @property
    def unlisted(self) -> np.ndarray:
        """Which cells are neighbours without a row of their own."""
        return ~to_numpy(pc.is_in(self.cells, self.cells.filter(self.heads)))

    @property
    def fit(self) -> float:
        """1 if each node has exactly one row. Names that are parted wrongly seldom recur."""
        if self.heads.all():
            return 0
        distinct = len(self.cells.filter(self.heads).unique()) / self.heads.sum()
        return float(distinct * (1 - self.unlisted[~self.heads].mean()))


def read(source: Source) -> Dataset:
    source = quote_tuples(source)
    header = re.match(NETWORKX_HEADER, source.data[: 2**16])
    skipped = max(source.options.skip_lines, header[0].count(b"\n") if header else 0)
    below = b"".join(source.data.split(b"\n", min(skipped, len(source.data)))[skipped:])
    source = source.with_data(b"\n" * min(skipped, len(source.data)) + below)
    lists = _parse(_without_comments(source, bool(header)))
    _check(source, lists)
    if header and not source.options.separator and (at := first(lists.unlisted)) is not None:
        raise source.error(
            f"{shown(lists.cells[at].as_py())} has no row, though NetworkX writes one for each "
            "node, so the file is truncated or its names hold the separator; if neither, set "
            "graph.separator",
            lists.lines[at],
        )
    nodes = lists.cells.take(np.flatnonzero(lists.heads)[lists.heads.cumsum() - 1])
    sides = pa.chunked_array([nodes]), pa.chunked_array([lists.cells])
    edges = number_ids(source, sides, lists.lines).edges(lines=lists.lines)
    # NetworkX lists each edge at one end alone.
    edges.present, edges.undirected = ~lists.heads, True
    source.note("Read it as an adjacency list; if it is not, set graph.format=edge_list.")
    return from_ids(source.with_options(bipartite=False), edges)


def _without_comments(source: Source, by_networkx: bool) -> Source:
    """NetworkX reads any `#` as the start of a comment, yet writes the names that hold one."""
    if b"#" not in source.data:
        return source

    def cut(comment: bytes) -> bytes:
        return re.sub(rb"(?m)(%s)|%s" % (_QUOTED, comment), rb"\1", source.data)

    wanted, bare = source.options.comments, cut(rb"#.*")
    if wanted or (wanted is None and not by_networkx and re.fullmatch(_NUMBERS_ALONE, bare)):
        return source.with_data(bare)
    if wanted is False:  # where spaces do not part the cells, `Room # 5` is a name
        spaced = (source.options.separator or _marks(bare)[0]) == " "
        return source.with_data(cut((rb"(?<!\S)" if spaced else rb"^[ \t]*") + rb"#(?!\S).*"))
    data = cut(rb"(?<![^\s,;|])#(?![^\s#!=*-]).*")
    if by_networkx:
        return source.with_data(data)

    def line(found: re.Match[bytes]) -> int:
        return found.string.count(b"\n", 0, found.start()) + 1

    rows = re.sub(rb"(?m)^[ \t]*#.*", b"", data)
    unquoted = re.sub(_QUOTED, b"q", rows)
    if tag := re.search(rb"(?<![^\s,;|])#[^\s,;|]*", unquoted):
        raise source.error(f"{shown(tag[0].decode())} may be a node; {_COMMENT_KEYS}", line(tag))
    words = set(re.split(rb"[\s,;|]+", rows))
    doubts = (
        re.search(rb"#", unquoted),
        _marks(bare)[0] != " "
        and re.search(rb"(?m)^[^#\"\n]*\w # \d+ *(?:[,;|\t]|$)", source.data),
        *(
            tag
            for tag in re.finditer(rb"(?m)^#[^\s,;|]+[ \t,;|]+([^\s,;|]+)", data)
            if tag[1] in words
        ),
    )
    if doubt := next(filter(None, doubts), None):
        source.guess(f"The # on line {line(doubt)} may be misread; {_COMMENT_KEYS}.")
    return source.with_data(rows)


def _marks(data: bytes) -> list[str]:
    """What may part the cells. White space beside another mark is padding."""
    text = re.sub(_AFTER_NODE, b"", re.sub(_QUOTED, b"q", data[: 2**20]))
    text = re.sub(rb"(?m)^[ \t]+|[ \t]++(?=[,;|]|$)|(?<=[,;|])[ \t]+| +(?=\t)|(?<=\t) +", b"", text)
    marks = [mark for mark in "\t;|, " if mark.encode() in text]
    return marks or [" "]


def _parse(source: Source) -> _Lists:
    marks = [source.options.separator] if source.options.separator else _marks(source.data)
    if len(marks) == 1:
        return _split(source, marks[0])
    # Names may hold the other marks, so each is tried, and then all of them at once: `1 2,3`.
    tried = {}
    for mark in marks:
        with suppress(UsageError):
            tried[mark] = _split(source, mark)
    fits = {mark: lists.fit for mark, lists in tried.items()}
    best, second = [*sorted(fits.values(), reverse=True), 0, 0][:2]
    if best == 1 > second:
        return tried[max(fits, key=fits.__getitem__)]
    spaced = re.sub(rb"(%s)|[,;|]" % _QUOTED, rb"\1 ", source.data)
    mixed = _split(source.with_data(spaced), " ")
    if mixed.fit == 1 > best or re.fullmatch(_NUMBERS_ALONE, spaced):
        return mixed
    if best <= 2 * second:
        raise undecided(source, marks)
    mark = max(fits, key=fits.__getitem__)
    if second or marks != [mark, " "]:  # spaces in names are ordinary
        doubt = f"another mark may fit; set {choices(marks)}"
        source.guess(f"Parted the names by {NAMES[mark]}, but {doubt}.")
    return tried[mark]


def _split(source: Source, separator: str) -> _Lists:
    top = [text for text in source.data[: 2**16].split(b"\n") if text.strip()]
    if 2 * sum(bool(re.match(_AFTER_NODE, text)) for text in top) > len(top):  # `a: b, c`
        mark = separator.encode()
        source = source.with_data(re.sub(_AFTER_NODE, lambda x: (x[1] or x[2]) + mark, source.data))
    cells, lines, _ = all_cells(source, split_rows(source, read_lines(source), separator))
    return _Lists(cells, lines, np.append(True, np.diff(lines) > 0))


def _check(source: Source, lists: _Lists) -> None:
    """Refuse what is plainly no list of nodes."""
    cells, lines, options = lists.cells, lists.lines, source.options
    if (wrong := first(matches(cells, r"\{.*"))) is not None:
        cause = "attributes have no place in an adjacency list; write it as an edge list"
        raise source.error(cause, lines[wrong])
    if len(cells) > 2 * lists.heads.sum() and matches(cells, r"[01](\.0*)?").all():
        raise source.error("this looks like an adjacency matrix, not an adjacency list", lines[0])
    if options.names:
        return
    if (wrong := first(matches(cells, r"\[[^\]]*|[^\[]*\]|\[\d*\]|-+>|:"))) is not None:
        cause = f"the id {shown(cells[wrong].as_py())} has punctuation that no adjacency list has"
        raise source.error(f"{cause}; {AS_WRITTEN}", lines[wrong])
    width = np.count_nonzero(lines == lines[0])
    top, rest = cells[:width], cells[width:]
    if len(rest) and not (matches(top, NUMBER).all() or pc.any(pc.is_in(top, rest)).as_py()):
        cause = (
            f"may be a header or title, as its names appear nowhere else; "
            f"graph.skip_lines={lines[0]} skips it, and {AS_WRITTEN}"
        )
        if matches(rest, NUMBER).all() or any(map(vocabulary.is_heading, top.to_pylist())):
            raise source.error(f"this {cause}", lines[0])
        if width > 1 and lists.unlisted[:width].any():
            source.guess(f"Line {lines[0]} was read as nodes, but {cause}.")
