"""A node table in text: its separator, its title and its header."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise
from statistics import mode

from gcnbench.graphs.readers.edge_list.comments import Cleaner
from gcnbench.graphs.readers.edge_list.sample import SAMPLE_LINES, Sample, read_sample
from gcnbench.graphs.readers.node_tables.layout import ID_NAMES, IsNode, TableLayout, is_text
from gcnbench.graphs.readers.numerals import is_number
from gcnbench.graphs.readers.rows import Rows, first, matches, split_line, split_rows
from gcnbench.graphs.readers.source import Source, counted, listed


def read_layout(
    source: Source, is_node: IsNode, named: list[str]
) -> tuple[TableLayout, Iterator[Rows]]:
    """The layout and the rows of data. `named` are the columns that the keys ask for."""
    source = source.with_options(comments=False, skip_lines=0)
    sample = read_sample(source)
    separator = source.options.separator or sample.separator or _separator(sample)
    text = Cleaner(source, skip_hashtags=False).lines(min(sample.lines, default=1), separator)
    blocks = split_rows(source, text, separator)
    if not (block := next(blocks, None)):
        raise source.error("it holds no rows")
    # From the block, since the sample cuts long lines short.
    spans = zip(block.starts[:SAMPLE_LINES], block.widths, block.lines, strict=False)
    rows = {int(line): block.cells[at : at + width].to_pylist() for at, width, line in spans}
    width = mode(map(len, reversed(list(rows.values())[len(rows) // 2 :])))
    titles = []
    while len(rows) > 1 and _is_title(row := rows[min(rows)], width, is_node):
        titles.append(" ".join(filter(None, rows.pop(min(rows)))))
    if titles:
        source.note(f"Skipped {listed(titles, 3)} above the data of {source.name}.")
    (line, row), *below = rows.items()
    header = source.options.table_header
    if header is None:
        header = _is_header(row, [cells for _, cells in below], is_node, named)
    names = row if header else _commented(sample, line, separator, width)
    if header and not below:
        raise source.error("it holds no rows")
    data = [cells for _, cells in below] if header else list(rows.values())
    if header and len(names) == width - 1 > 0:  # R leaves its row names without a heading
        names = ["", *names]
    filled = (max(k for k, cell in enumerate(cells) if cell) + 1 for cells in [names or row, *data])
    width = next(filled) if names else min(max(filled), width)
    top = [[cells[k] if k < len(cells) else "" for cells in data] for k in range(width)]
    line = below[0][0] if header else line
    layout = TableLayout(source, names[:width], top, separator)
    return layout, chain([block.where(block.lines >= line)], blocks)


def _separator(sample: Sample) -> str:
    """The mark that parts the most lines into one number of cells."""
    texts = [text for text in sample.lines.values() if text.strip(' \t,;|"')]
    agreeing = {}
    for mark in "\t;,|":
        widths = Counter(min(len(split_line(text, mark)), 256) for text in texts)
        agreeing[mark] = max((count for width, count in widths.items() if width > 1), default=0)
    best = max(agreeing, key=agreeing.__getitem__)
    return best if 3 * agreeing[best] > len(texts) else " "


def _is_title(row: list[str], width: int, is_node: IsNode) -> bool:
    lone = width > 1 and not any(row[1:])
    return (
        (lone or len(row) not in (width, width - 1)) and is_text(row[0]) and not is_node(row[:1])[0]
    )


def _is_header(row: list[str], below: list[list[str]], is_node: IsNode, named: list[str]) -> bool:
    if {name.casefold() for name in named if is_text(name)} & set(map(str.casefold, row)):
        return True
    if not below:
        return row[0].lower() in ID_NAMES and not is_node(row[:1])[0]
    counting = all(map(str.isdecimal, row[1:])) and row[1:2] == ["0" if not row[0] else "1"]
    if counting and all(int(b) == int(a) + 1 for a, b in pairwise(row[1:])):  # pandas' default
        return not row[0] or (row[0] == "0" and len(row) > 2 and any(r[0] == "0" for r in below))
    if len(row) > 1 and is_node(row[:1])[0]:
        return False
    columns = [{cells[k] for cells in below if k < len(cells)} for k in range(len(row))]
    pairs = list(zip(row, columns, strict=True))
    if any(is_text(name) and not any(map(is_text, cells)) for name, cells in pairs):
        return True
    return not any(is_number(name) or (name and name in cells) for name, cells in pairs)


def _commented(sample: Sample, first: int, separator: str, width: int) -> list[str]:
    """NumPy's savetxt writes its header as a comment."""
    line = max((line for line in sample.comments if line < first), default=0)
    cells = split_line(sample.comments.get(line, "").lstrip("#% "), separator)
    return cells if len(cells) == width and cells[0].lower() in ID_NAMES else []


def data_rows(
    layout: TableLayout, blocks: Iterator[Rows], ids: int | None, is_node: IsNode
) -> Iterator[Rows]:
    """Without rows of totals, and each held to the table's width."""
    source, width = layout.source, len(layout.top)
    least = width if width > 2 else 1  # an id may stand alone, for a node without a label
    for rows in blocks:
        cells = rows.column(ids or 0)
        totals = matches(cells, "(?i:(grand )?(totals?|sum):?)")
        if totals.any():
            totals[totals] = ~is_node(cells.filter(totals).to_pylist())
        for line in rows.lines[totals]:
            source.note(f"Skipped the totals on line {line} of {source.name}.")
        rows = rows.where(~totals)
        if (row := first((rows.filled > width) | (rows.widths < least))) is not None:
            cause = f"{counted(rows.widths[row], 'cell')}, in a table of {counted(width, 'column')}"
            raise source.error(cause, rows.lines[row])
        yield rows
