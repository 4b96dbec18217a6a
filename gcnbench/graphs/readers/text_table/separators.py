"""Which character parts the cells."""

import re
from collections import Counter
from itertools import islice

from gcnbench.base.errors import UsageError
from gcnbench.graphs.readers.numerals import is_number
from gcnbench.graphs.readers.options import SEPARATORS
from gcnbench.graphs.readers.rows import split_line
from gcnbench.graphs.readers.source import Source
from gcnbench.graphs.readers.text_table.vocabulary import named_ends

MAX_TITLES = 30
NAMES = {mark: name for name, mark in SEPARATORS.items()}
_QUOTED = r'(?<![^\s,;|])"(?:[^"]|"")*+"'


def find_separator(source: Source, lines: dict[int, str], of_nodes: bool) -> str:
    """An edge has two filled cells. A node's row may have one, or a vector with spaces in it."""
    texts = [re.sub(_QUOTED, "q", text) for text in lines.values() if text.strip(' \t,;|"')]
    if of_nodes:
        even = {mark: _even_lines(mark, texts) for mark in "\t;,|"}
        marks = [mark for mark in even if 3 * even[mark] > len(texts)]
    else:
        marks = [mark for mark in "\t;|," if _is_common(mark, texts)]
    if "\t" in marks and len(marks) > 1 and not re.search(r"[^,;|\t ] *\t", "\n".join(texts)):
        marks.remove("\t")  # padding after another separator
    if of_nodes:
        return max(marks, key=even.__getitem__, default=" ")
    if not marks or (marks[0] == "\t" and _ragged_tabs(texts)):
        return " "
    for text in islice(lines.values(), MAX_TITLES):
        for mark in marks:
            if named_ends(split_line(text, mark)):
                return mark
        if named_ends(cells := split_line(text, " ")) and not re.search(r"[,;|\t]", text):
            below = texts[len(texts) // 2 :]
            if all(len(other.split()) - len(cells) in (0, 1) for other in below):
                return " "
    if marks[0] == "\t":
        return "\t"
    marked = [text for text in texts if any(mark in text for mark in marks)]
    if len({len(t.split()) for t in texts}) == 1 and len(texts) - len(marked) > 1 + len(texts) // 8:
        return " "  # an even table, with marks in some of its names
    return _best(source, marks, marked[len(marked) // 2 :], min(lines))


def choices(marks: list[str]) -> str:
    return " or ".join(f"graph.separator={NAMES[mark]}" for mark in marks)


def undecided(source: Source, marks: list[str], line: int | None = None) -> UsageError:
    return source.error(f"more than one separator fits; set {choices(marks)}", line)


def _even_lines(mark: str, texts: list[str]) -> int:
    """The most lines that it parts into one number of cells. The sample cuts very wide ones."""
    widths = Counter(min(len(split_line(text, mark)), 256) for text in texts)
    return max((count for width, count in widths.items() if width > 1), default=0)


def _is_common(mark: str, texts: list[str]) -> bool:
    """On most lines, or on most of those that lie below any title."""
    parted = [sum(map(bool, split_line(text, mark))) > 1 for text in texts]
    lower, spaced = parted[len(texts) // 2 :], sum(len(text.split()) > 1 for text in texts)
    most = 2 * sum(parted) > len(parted) or 2 * sum(lower) > len(lower)
    return most or sum(parted) >= max(spaced, len(texts) / 2, 1)


def _best(source: Source, marks: list[str], texts: list[str], line: int) -> str:
    if marks == [","]:  # unless it is a decimal mark, as in `a b 0,5`
        decimal = all(re.match(r"\s*[^\s,]+\s+[^\s,]+\s+\S*\d,\d", text) for text in texts)
        return " " if decimal else ","
    marks = [mark for mark in marks if len({text.count(mark) for text in texts}) == 1] or marks
    # Commas after the first cell may be decimal marks, and before a space they are prose.
    if "," in marks[1:] and not any(re.match(rf"[^{marks[0]}]*,\S", text) for text in texts):
        marks.remove(",")
    numeric = [m for m in marks if all(is_number(c) for t in texts for c in split_line(t, m)[:2])]
    if len(numeric or marks) > 1:
        raise undecided(source, marks, line)
    return (numeric or marks)[0]


def _ragged_tabs(texts: list[str]) -> bool:
    """Whether tabs are mere white space here: mixed with spaces, or repeated to line things up."""
    rows = [text for text in texts if len(text.split()) == len(texts[-1].split())]
    if 2 * len(rows) <= len(texts):
        return False
    if any(re.search(r"\S +\S", text) for text in rows if "\t" in text):
        numbers = [text for text in rows if all(map(is_number, text.split()))]
        return len(numbers) >= len(rows) - 1 and any(re.search(r"\d +\d", t) for t in numbers)
    shapes = {tuple(map(bool, split_line(text.rstrip(), "\t"))) for text in rows}
    return len(shapes) > 1 and len(rows) >= len(texts) - 1 and not _has_gaps(texts)


def _has_gaps(texts: list[str]) -> bool:
    """A table with a fixed number of tabs to a line, where two in a row are an empty cell."""
    return len({text.count("\t") for text in texts}) == 1
