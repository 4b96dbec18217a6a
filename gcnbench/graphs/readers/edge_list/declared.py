"""What an edge list says of itself: in KONECT's or SNAP's comments, or on a line of counts."""

import re
from dataclasses import dataclass

import numpy as np

from gcnbench.graphs.readers.assemble import Edges
from gcnbench.graphs.readers.source import Source, counted
from gcnbench.graphs.readers.text_table.sample import Sample

_COUNT = r"([0-9]{1,40})"
_GAP = r"[\s,;|]+"


@dataclass
class Declared:
    kind: str = ""  # KONECT's sym, asym or bip
    dynamic: bool = False  # KONECT's lines are events: +1 adds an edge, and -1 removes it
    edges: int = 0
    shape: tuple[int, int] | None = None
    line: int = 0

    def check_count(self, source: Source, found: int, last_line: int | None = None) -> None:
        # SNAP counts some graphs' edges in both directions.
        if found < self.edges and (self.shape or 2 * found != self.edges):
            sides = " graph.bipartite=true" * (self.kind == "bip")
            raise source.error(
                f"it is truncated: line {self.line} declares {self.edges:,} edges, and it holds "
                f"{found:,}; if that is meant, set graph.skip_lines={self.line}{sides}",
                last_line or source.last_line(),
            )

    def merge_repeats(self, source: Source, edges: Edges, times: np.ndarray | None) -> None:
        """KONECT's lines for one pair of nodes add up, or if they are events, the last holds."""
        pairs, count = np.stack([edges.sources, edges.targets]), len(edges.sources)
        pairs = np.sort(pairs, axis=0) if self.kind == "sym" else pairs
        order = np.lexsort((*([] if times is None else [times]), *pairs))
        starts = np.flatnonzero(np.append(True, np.diff(pairs[:, order]).any(axis=0)))
        last = order[np.append(starts[1:], count) - 1]
        weights = np.ones(count) if edges.weights is None else edges.weights.copy()
        present = np.zeros(count, bool)
        if self.dynamic:
            present[last] = weights[last] > 0
            removed = counted(len(last) - present.sum(), "edge")
            source.note(f"Read the lines as events, and left out {removed} that they removed.")
            edges.weights, edges.present = None, present
        elif len(last) < count and (weights >= 0).all():
            present[last], weights[last] = True, np.add.reduceat(weights[order], starts)
            source.note(f"Added {counted(count - len(last), 'repeated line')} to the weights.")
            edges.weights, edges.present = weights, present


def read_declared(comments: dict[int, str]) -> Declared:
    declared = Declared()
    for line, text in comments.items():
        if kind := re.fullmatch(r"%+\s*(bip|sym|asym)(?:\s+([\w-]+))?", text.lower()):
            declared.kind, declared.dynamic = kind[1], kind[2] == "dynamic"
        elif declared.kind and (
            sizes := re.fullmatch(rf"%\s*{_COUNT}\s+{_COUNT}\s+{_COUNT}", text)
        ):
            declared.edges, rows, columns = map(int, sizes.groups())
            declared.shape, declared.line = (rows, columns), line
        elif snap := re.fullmatch(rf"#\s*Nodes:\s*\d+\s+Edges:\s*{_COUNT}", text):
            declared.edges, declared.line = int(snap[1]), line
    return declared


def count_line(source: Source, sample: Sample) -> tuple[Declared, bool] | None:
    """A first row that may be `nodes edges` or `nodes nodes edges`, and whether it must be."""
    if len(sample.lines) < 2 or source.options.header is not None or source.options.transposed:
        return None
    (line, text), *below = sample.lines.items()
    sizes = re.fullmatch(rf"\s*{_COUNT}{_GAP}(?:{_COUNT}{_GAP})?{_COUNT}[\s,;|]*", text)
    ends = [re.match(rf"\s*{_COUNT}{_GAP}{_COUNT}(?![^\s,;|])", text) for _, text in below]
    if not sizes or not all(ends):
        return None
    rows, columns, edges = int(sizes[1]), int(sizes[2] or sizes[1]), int(sizes[3])
    top = max(int(end) for found in ends if found for end in found.groups())
    certain = bool(sizes[2] and re.search(r"(?i)\.mtx(\.\w+)?$", source.name))
    if top > max(rows, columns) or not (certain or (rows == columns and edges)):
        return None
    return Declared(edges=edges, shape=(rows, columns), line=line), certain
