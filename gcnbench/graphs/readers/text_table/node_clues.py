"""What tells a node's row from a title or a header: above all, that the graph has its id."""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import compress, pairwise

import numpy as np

from gcnbench.graphs.readers.numerals import is_number, is_text
from gcnbench.graphs.readers.source import Source
from gcnbench.graphs.readers.text_table.header import Clues, skipped
from gcnbench.graphs.readers.text_table.sample import Row
from gcnbench.graphs.readers.text_table.vocabulary import ID_NAMES, spelt

IsNode = Callable[[list[str]], np.ndarray]


class NodeClues(Clues):
    def __init__(
        self, source: Source, rows: list[Row], asked: Iterable[str], is_node: IsNode
    ) -> None:
        super().__init__(source, rows, source.options.table_header, filter(is_text, asked))
        self.is_node = is_node

    @cached_property
    def nodes(self) -> set[int]:
        """The lines that begin with a node."""
        found = self.is_node([row.cells[0] for row in self.rows])
        return {row.line for row in compress(self.rows, found)}

    def has_names(self, row: Row) -> bool:
        return super().has_names(row) and not self.is_prose(row)

    def names_ids(self, index: int) -> bool:
        """The first such row, right above the first node. Groups of columns may be named above."""
        *above, named = (
            self.fits(row) and spelt(row.cells[0]) in ID_NAMES for row in self.rows[: index + 1]
        )
        if not named or any(above) or index + 1 == len(self.rows):
            return False
        return self.rows[index + 1].line == min(self.nodes, default=0) and self.is_header(index)

    def is_prose(self, row: Row) -> bool:
        lone = self.width > 1 and not any(row.cells[1:])
        odd = lone or len(row.cells) not in (self.width, self.width - 1)
        return odd and is_text(row.cells[0]) and row.line not in self.nodes

    def is_header(self, index: int) -> bool:
        row, *below = (row.cells for row in self.rows[index:])
        line = self.rows[index].line
        if self.asked & set(map(str.casefold, row)):
            return True
        if not below:
            return row[0].lower() in ID_NAMES and line not in self.nodes
        counting = all(map(str.isdecimal, row[1:])) and row[1:2] == ["0" if not row[0] else "1"]
        if counting and all(int(b) == int(a) + 1 for a, b in pairwise(row[1:])):  # pandas' default
            repeated = row[0] == "0" and any(cells[0] == "0" for cells in below)
            return not row[0] or (repeated and len(row) > 2)
        if len(row) > 1 and line in self.nodes:
            return False
        columns = [{cells[k] for cells in below if k < len(cells)} for k in range(len(row))]
        pairs = list(zip(row, columns, strict=True))
        if any(is_text(name) and not any(map(is_text, cells)) for name, cells in pairs):
            return True
        return not any(is_number(name) or (name and name in cells) for name, cells in pairs)

    def is_commented_header(self, comment: Row, first: Row) -> bool:
        return len(comment.cells) == self.width and (
            comment.cells[0].lower() in ID_NAMES or self.has_names(comment)
        )

    def has_row_names(self, header: Row, rows: list[Row]) -> bool:
        return len(header.cells) == self.width - 1

    def tell(self, titles: list[Row], header: Row | None) -> None:
        if titles:
            self.source.note(f"{skipped(titles)} of {self.source.name}.")
