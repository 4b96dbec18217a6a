"""A graph as one uncompressed NPZ file, whose checksums show damage on loading."""

import zipfile
from pathlib import Path

import numpy as np

from gcnbench.errors import CorruptGraph, one_line
from gcnbench.graphs.graph import Graph


def save_graph(graph: Graph, path: Path) -> None:
    arrays = {name: array for name, array in vars(graph).items() if array is not None}
    with path.open("wb") as file:
        np.savez(file, **arrays)


def load_graph(path: Path) -> Graph:
    try:
        with np.load(path) as arrays:
            return Graph(**arrays)
    except (OSError, EOFError, ValueError, TypeError, RuntimeError, zipfile.BadZipFile) as error:
        raise CorruptGraph(one_line(error)) from error
