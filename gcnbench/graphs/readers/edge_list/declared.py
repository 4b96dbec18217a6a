"""What KONECT and SNAP declare in the comments above the edges."""

import re
from dataclasses import dataclass

from gcnbench.graphs.readers.rows import last_line
from gcnbench.graphs.readers.source import Source

_COUNT = r"([0-9]{1,40})"


@dataclass
class Declared:
    bipartite: bool = False
    edges: int = 0
    shape: tuple[int, int] | None = None
    line: int = 0

    def check_count(self, source: Source, found: int) -> None:
        # SNAP counts some graphs' edges in both directions.
        if found < self.edges and (self.shape or 2 * found != self.edges):
            sides = " graph.bipartite=true" * self.bipartite
            raise source.error(
                f"it is truncated: line {self.line} declares {self.edges:,} edges, and it holds "
                f"{found:,}; if that is meant, set graph.skip_lines={self.line}{sides}",
                last_line(source),
            )


def read_declared(comments: dict[int, str]) -> Declared:
    declared, konect = Declared(), False
    for line, text in comments.items():
        if kind := re.fullmatch(r"(?i)%+\s*(bip|sym|asym)(\s+[\w-]+)?", text):
            konect, declared.bipartite = True, kind[1].lower() == "bip"
        elif konect and (sizes := re.fullmatch(rf"%\s*{_COUNT}\s+{_COUNT}\s+{_COUNT}", text)):
            declared.edges, rows, columns = map(int, sizes.groups())
            declared.shape, declared.line = (rows, columns), line
        elif snap := re.fullmatch(rf"#\s*Nodes:\s*\d+\s+Edges:\s*{_COUNT}", text):
            declared.edges, declared.line = int(snap[1]), line
    return declared
