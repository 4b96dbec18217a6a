"""`graph=rmat`: R-MAT (Chakrabarti, Zhan & Faloutsos 2004), with the shares of Graph500."""

import functools

import numpy as np

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.pairs import drawn_graph

QUADRANTS = np.array([[0.57, 0.19], [0.19, 0.05]])
LEVELS_PER_DRAW, TABLE = 4, 2**20


@functools.cache
def _table(levels: int) -> np.ndarray:
    """Cells of a 2^levels square, row << 4 | column, each as often as its chance says."""
    chances = functools.reduce(np.kron, [QUADRANTS] * levels)
    cells = np.searchsorted(chances.cumsum(), (np.arange(TABLE) + 0.5) / TABLE)
    return (cells >> levels << 4 | cells % 2**levels).astype(np.uint8)


def rmat_graph(nodes: int, edges: int, seed: int, weighted: bool = False) -> Dataset:
    """Edges that fall outside the first `nodes` rows or columns are drawn again."""
    rng = np.random.default_rng(seed)
    names = rng.permutation(nodes).astype(np.int32)  # hubs side by side would share cache lines
    whole, rest = divmod((nodes - 1).bit_length(), LEVELS_PER_DRAW)
    steps = [LEVELS_PER_DRAW] * whole + [rest] * bool(rest)

    def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
        rows, columns = np.zeros((2, count), np.int32)
        for levels in steps:
            cells = _table(levels)[rng.integers(0, TABLE, count, np.int32)]
            rows, columns = rows << levels | cells >> 4, columns << levels | cells & 15
        inside = np.maximum(rows, columns) < nodes
        return names[rows[inside]], names[columns[inside]]

    return drawn_graph(rng, nodes, edges, weighted, draw)
