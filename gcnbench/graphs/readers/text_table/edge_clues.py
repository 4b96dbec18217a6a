"""What tells an edge from a title or a header: numbers, words that recur, and usual headings."""

import re
from collections import Counter

from gcnbench.graphs.readers.numerals import MISSING, is_number
from gcnbench.graphs.readers.source import Source, shown
from gcnbench.graphs.readers.text_table import vocabulary
from gcnbench.graphs.readers.text_table.header import Clues, skipped
from gcnbench.graphs.readers.text_table.sample import Row, Sample
from gcnbench.graphs.readers.text_table.separators import MAX_TITLES


class EdgeClues(Clues):
    least_width, most_titles = 2, MAX_TITLES

    def __init__(self, source: Source, sample: Sample) -> None:
        given = () if source.options.transposed else source.options.columns or ()
        asked = (name for name in given if not name.isdigit())
        super().__init__(source, sample.rows, source.options.header, asked)
        self.spaced, lower = sample.separator == " ", self.lower
        self.numeric = [
            column
            for column in range(min(self.width, 64))
            if 2 * sum(is_number("".join(row.cells[column : column + 1])) for row in lower)
            > len(lower)
        ]
        distinct = {tuple(row.cells) for row in self.rows}  # joined files repeat their header
        self.uses = Counter(cell for cells in distinct for cell in set(cells))

    def recurs(self, row: Row) -> bool:
        """Whether the words of a row are also nodes further down."""
        words = [cell for cell in row.filled if not is_number(cell)]
        below = (other for other in self.rows if other.line > row.line and other.cells != row.cells)
        return any(self.uses[word] > 1 for word in words) and any(
            set(words) & set(other.cells[:3]) for other in below if self.is_regular(other)
        )

    def is_regular(self, row: Row) -> bool:
        numbers = [row.cells[k] for k in self.numeric if k < len(row.cells)]
        return len(row.filled) > 1 and (not numbers or any(map(is_number, numbers)))

    def is_prose(self, row: Row) -> bool:
        filled, cells = row.filled, row.cells
        if self.wanted is False and len(filled) > 1:
            return False
        if is_number(filled[0]) and all(map(is_number, filled[:2])):
            return False
        if row.text.startswith('"') and row.text.count('"') == 1:
            return False  # an edge with its quote left open
        if len(filled) == 1:  # unless it is numbers with another separator
            return not self.recurs(row) and not re.fullmatch(r"[\d\s,;|]+", filled[0])
        if sum(map(vocabulary.is_heading, filled)) == len(filled) and not self.recurs(row):
            return len(filled) > 2 or bool(self.numeric)
        above_numbers = [cells[k] for k in self.numeric if k < len(cells) and cells[k]]
        words = [c for c in above_numbers if not is_number(c) and not re.fullmatch(MISSING, c)]
        if words and len(words) == len(above_numbers):
            return not self.recurs(row)
        if len(cells) == self.width or is_number(filled[0]) or self.recurs(row):
            return False
        quoted = len(cells) == self.width - 1 and row.text.startswith('"')
        return quoted or sum(not is_number(cell) for cell in filled) > 2 or 0 in self.numeric

    def names_ids(self, index: int) -> bool:
        row = self.rows[index]
        if self.spaced and len(row.cells) > self.width:
            return False  # a sentence with `from` and `to` in it
        above = [other for other in self.rows[:index] if len(other.cells) == self.width]
        if any(all(map(is_number, other.cells[:2])) for other in above):
            return False
        if not self.numeric and any(len(o.filled) > 1 and self.recurs(o) for o in above):
            return False
        if vocabulary.named_ends(row.cells):
            return True
        if not (pairs := vocabulary.counted_ends(row.cells)) or self.recurs(row):
            return False
        # `user1 user2` is an edge among `user3 user4`, as `u v` is among `w x`.
        name = row.cells[pairs[0][0]]
        like = re.compile(re.escape(name[:-1]) + (r"\d+" if name[-1].isdigit() else r"[^\W\d]"))
        others = self.rows[:index] + self.rows[index + 1 :]
        return bool(others) and not any(like.fullmatch(c) for o in others for c in o.cells[:3])

    def is_header(self, index: int) -> bool:
        """pandas names its index nothing, and unnamed columns 0, 1, …"""
        cells, below = self.rows[index].cells, self.rows[index + 1 :]
        if cells == list(map(str, range(max(len(cells), 2)))) and below:
            return not any(is_number(cell) for row in below for cell in row.cells[:2])
        return len(cells) > 2 and not cells[0] and bool(below) and all(r.cells[0] for r in below)

    def is_commented_header(self, comment: Row, first: Row) -> bool:
        if self.wanted is not None or len(comment.cells) != len(first.cells):
            return False
        # A sentence may have as many words: `# from a to b`.
        plain = not self.spaced or all(map(vocabulary.is_heading, comment.cells))
        return self.has_names(comment) or (plain and bool(vocabulary.named_ends(comment.cells)))

    def has_row_names(self, header: Row, rows: list[Row]) -> bool:
        if any(len(row.cells) != len(header.cells) + 1 or not row.cells[-1] for row in rows):
            return False
        names = [row.cells[0] for row in rows]
        counting = names in ([str(k + base) for k in range(len(rows))] for base in (0, 1))
        marked = header.text.startswith(" ") or all(row.text.startswith('"') for row in rows)
        one, other = ({row.cells[k] for row in rows} for k in (1, 2))
        alike = len(header.cells) > 2 or one & other or not any(map(is_number, one | other))
        if len(set(names)) < len(names) or not (marked or (counting and alike)):
            return False
        self.source.note(
            "The rows are one cell longer than the header, so the first is a row name."
        )
        return True

    def tell(self, titles: list[Row], header: Row | None) -> None:
        plain = header or self.wanted or 0 in self.numeric  # above which words are no edge
        if not plain and any(len(row.filled) > 1 for row in titles):
            self.source.guess(
                f"{skipped(titles)}; set graph.skip_lines={titles[-1].line} if that is right, and "
                "graph.header=false if not, or graph.format=adjlist if rows list neighbours."
            )
        elif titles:
            self.source.note(f"{skipped(titles)}.")
        if header and not (
            self.wanted or self.has_names(header) or vocabulary.named_ends(header.cells)
        ):
            self.source.note(
                f"Took line {header.line}, {shown(header.text)}, as a header; "
                "if it is an edge, set graph.header=false."
            )
