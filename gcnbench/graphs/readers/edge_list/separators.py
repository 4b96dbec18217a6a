"""Which character parts the cells."""

import re

from gcnbench.graphs.readers.edge_list.vocabulary import named_ends
from gcnbench.graphs.readers.numerals import is_number
from gcnbench.graphs.readers.options import SEPARATORS
from gcnbench.graphs.readers.rows import split_line
from gcnbench.graphs.readers.source import Source

NAMES = {mark: name for name, mark in SEPARATORS.items()}
_QUOTED = r'(?<![^\s,;|])"(?:[^"]|"")*+"'


def find_separator(source: Source, lines: dict[int, str]) -> str:
    texts = [text for text in lines.values() if text.strip(' \t,;|"')]
    # Below any title, and without what is quoted.
    lower = [re.sub(_QUOTED, "q", text) for text in texts[len(texts) // 2 :]]
    marks = [mark for mark in "\t;|," if 2 * sum(_parts(t, mark) > 1 for t in lower) >= len(lower)]
    for text in texts[:20]:
        for mark in marks:
            if named_ends(split_line(text, mark)) and not (mark == "\t" and _ragged_tabs(texts)):
                return mark
    bare = "\n".join(lower)
    if "\t" in marks and len(marks) > 1 and not re.search(r"[^,;|\t ] *\t", bare):
        marks.remove("\t")  # padding after another separator
    if not lower or not marks or (marks[0] == "\t" and _ragged_tabs(texts)):
        return " "
    if marks[0] == "\t":
        return "\t"
    if marks == [","]:
        # `a b 0,5`, or a list in a later column
        later = r"\s*[^\s,]+\s+[^\s,]+\s+\S*\d,\d"
        return " " if all(re.match(later, text) for text in lower if "," in text) else ","
    steady = [mark for mark in marks if len({len(split_line(t, mark)) for t in lower}) == 1]
    marks = steady or marks
    # Commas after the first two cells are decimal marks, and before a space they are prose.
    if "," in marks[1:] and not re.search(rf"(?m)^[^{marks[0]}\n]*,\S", bare):
        marks.remove(",")
    if len(marks) > 1:
        numeric = [
            m for m in marks if all(all(map(is_number, split_line(t, m)[:2])) for t in lower)
        ]
        if len(numeric) == 1:
            return numeric[0]
        keys = " or ".join(f"graph.separator={NAMES[mark]}" for mark in marks)
        raise source.error(f"more than one separator fits; set {keys}", min(lines))
    return marks[0]


def _parts(text: str, mark: str) -> int:
    return sum(map(bool, split_line(text, mark)))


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
