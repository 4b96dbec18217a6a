"""An Open Graph Benchmark folder for node prediction, from its `raw` and `split` files."""

import re

import numpy as np

from gcnbench.graphs.dataset import TEST, TRAIN, VALIDATION, Dataset
from gcnbench.graphs.readers import npz
from gcnbench.graphs.readers.archives import Folder
from gcnbench.graphs.readers.assemble import Edges, check_size, from_matrix
from gcnbench.graphs.readers.features import add_features
from gcnbench.graphs.readers.labels import add_labels
from gcnbench.graphs.readers.number_table import read_table
from gcnbench.graphs.readers.source import Source, listed
from gcnbench.graphs.readers.split import add_split, chosen_split
from gcnbench.graphs.readers.text import decode
from gcnbench.graphs.readers.weights import edge_weights

OGB_FILE = r"(.*/|)(num-node-list\.csv|(?<=raw/)(edge\.csv|data\.npz|edge_index_dict\.npz))(\.\w+)?"
_PARTS = {"train": TRAIN, "valid": VALIDATION, "test": TEST}


def read(folder: Folder) -> Dataset:
    # Where the raw files lie: each place is empty or ends in a slash.
    raws = sorted({found[1] for name in folder.members if (found := re.fullmatch(OGB_FILE, name))})
    if len(raws) > 1:
        raise folder.source.error(f"it holds several OGB data sets, {listed(raws)}; name one")
    raw = raws[0]
    if _find(folder, f"{raw}triplet-type-list.csv") or _find(folder, f"{raw}edge_index_dict.npz"):
        raise folder.source.error(
            "this OGB graph has several kinds of node, which is not supported"
        )
    if binary := _find(folder, f"{raw}data.npz"):
        dataset = npz.read(_archive(folder, binary))
    else:
        dataset = _read_edges(folder, raw)
    nodes = dataset.graph.nodes
    if file := _text(folder, f"{raw}node-feat.csv"):
        add_features(file, dataset, read_table(file, np.float32, rows=nodes)[0])
    if file := _text(folder, f"{raw}node-label.csv"):
        add_labels(file, dataset, read_table(file, np.float64, rows=nodes, gaps=True)[0])
    elif name := _find(folder, f"{raw}node-label.npz"):
        arrays = npz.Arrays(_archive(folder, name))
        add_labels(arrays.source, dataset, arrays["node_label"])
    _add_split(folder, raw.removesuffix("raw/") + "split/", dataset)
    return dataset


def _read_edges(folder: Folder, raw: str) -> Dataset:
    file = _needed(folder, f"{raw}edge.csv")
    count = _count(folder, f"{raw}num-edge-list.csv")
    ends, lines = read_table(file, np.int64, rows=count, width=2)
    nodes = _count(folder, f"{raw}num-node-list.csv")
    if nodes is None:
        raise folder.source.error(f"the OGB folder lacks {raw}num-node-list.csv.gz")
    check_size(folder.source, nodes, ends.size)
    edges = Edges(ends[:, 0], ends[:, 1], lines=lines)
    if folder.source.options.weighted and (values := _text(folder, f"{raw}edge-feat.csv")):
        edges.weights = edge_weights(values, read_table(values, np.float32, len(ends))[0])
    elif _find(folder, f"{raw}edge-feat.csv"):
        file.note("Ignored the edges' features.")
    return from_matrix(file, (nodes, nodes), edges)


def _count(folder: Folder, name: str) -> int | None:
    if not (file := _text(folder, name)):
        return None
    counts = read_table(file, np.int64, width=1)[0]
    if len(counts) != 1:
        raise file.error(f"it lists {len(counts):,} graphs; node prediction has one")
    return counts.item()


def _add_split(folder: Folder, parent: str, dataset: Dataset) -> None:
    pattern = re.escape(parent) + r"([^/]+)/(train|valid|test)\.csv.*"
    splits = sorted({found[1] for name in folder.members if (found := re.fullmatch(pattern, name))})
    if not splits or folder.source.options.split_from:
        if not splits and any(name.startswith(parent) for name in folder.members):
            folder.source.note("Ignored the split: it is not stored as CSV.")
        return
    number = chosen_split(folder.source.with_data(b"", parent), len(splits), quiet=True)
    chosen = folder.source.options.member or splits[number]
    if chosen not in splits:
        raise folder.source.error(
            f"graph.member={chosen} is not one of its splits, {listed(splits)}"
        )
    if len(splits) > 1:
        folder.source.note(
            f"Used the split {chosen!r} of {listed(splits)}; graph.member picks one."
        )
    parts = {
        part: read_table(_needed(folder, f"{parent}{chosen}/{name}.csv"), np.int64, width=1)
        for name, part in _PARTS.items()
    }
    source = folder.source.with_data(b"", parent + chosen).with_options(split=None)
    add_split(source, dataset, {part: table.ravel() for part, (table, _) in parts.items()})
    dataset.splits = len(splits)


def _find(folder: Folder, name: str) -> str | None:
    names = (name + ending for ending in ("", ".gz", ".bz2", ".xz"))
    return next((name for name in names if name in folder.members), None)


def _text(folder: Folder, name: str) -> Source | None:
    found = _find(folder, name)
    return decode(folder.file(found)) if found else None


def _needed(folder: Folder, name: str) -> Source:
    if not (file := _text(folder, name)):
        raise folder.source.error(f"the OGB folder lacks {name}.gz")
    return file


def _archive(folder: Folder, name: str) -> Folder:
    if not isinstance(archive := folder.open(name), Folder):
        raise archive.error("it is not an NPZ archive")
    return archive
