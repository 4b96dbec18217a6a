"""An Open Graph Benchmark folder for node prediction, from its `raw` and `split` files."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyarrow import csv

from gcnbench.graphs.dataset import TEST, TRAIN, VALIDATION, Dataset
from gcnbench.graphs.readers import npz
from gcnbench.graphs.readers.archives import Folder
from gcnbench.graphs.readers.assemble import Edges, check_size, from_matrix
from gcnbench.graphs.readers.formats import OGB_FILE
from gcnbench.graphs.readers.node_data import add_features, add_labels, add_split
from gcnbench.graphs.readers.numerals import EXACT_FLOATS
from gcnbench.graphs.readers.rows import BLOCK_BYTES, first, to_numpy
from gcnbench.graphs.readers.source import Source, counted, listed, shown
from gcnbench.graphs.readers.text import decode

_SPACE = r"[ \t\v\f]"
# Blank rows of any width, and white space around a cell: Arrow would refuse them.
_PADDING = rf'(?m)^(?:,|{_SPACE}|"{_SPACE}*")++$|(?<![^,"\n]){_SPACE}++|(?<=\S){_SPACE}++(?=[,"\n])'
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
        add_features(file, dataset, _read_table(file, np.float32, rows=nodes)[0])
    if file := _text(folder, f"{raw}node-label.csv"):
        add_labels(file, dataset, _read_table(file, np.float64, rows=nodes, gaps=True)[0])
    elif name := _find(folder, f"{raw}node-label.npz"):
        arrays = npz.Arrays(_archive(folder, name))
        add_labels(arrays.source, dataset, arrays["node_label"])
    _add_split(folder, raw.removesuffix("raw/") + "split/", dataset)
    return dataset


def _read_edges(folder: Folder, raw: str) -> Dataset:
    file = _needed(folder, f"{raw}edge.csv")
    count = _count(folder, f"{raw}num-edge-list.csv")
    ends, lines = _read_table(file, np.int64, rows=count, width=2)
    nodes = _count(folder, f"{raw}num-node-list.csv")
    if nodes is None:
        raise folder.source.error(f"the OGB folder lacks {raw}num-node-list.csv.gz")
    check_size(folder.source, nodes, ends.size)
    edges = Edges(ends[:, 0], ends[:, 1], lines=lines)
    if folder.source.options.weighted and (values := _text(folder, f"{raw}edge-feat.csv")):
        edges.weights = _read_table(values, np.float32, len(ends), width=1)[0].ravel()
    elif _find(folder, f"{raw}edge-feat.csv"):
        file.note("Ignored the edges' features.")
    return from_matrix(file, (nodes, nodes), edges)


def _count(folder: Folder, name: str) -> int | None:
    if not (file := _text(folder, name)):
        return None
    counts = _read_table(file, np.int64, width=1)[0]
    if len(counts) != 1:
        raise file.error(f"it lists {len(counts):,} graphs; node prediction has one")
    return counts.item()


def _add_split(folder: Folder, parent: str, dataset: Dataset) -> None:
    pattern = re.escape(parent) + r"([^/]+)/(train|valid|test)\.csv.*"
    splits = sorted({found[1] for name in folder.members if (found := re.fullmatch(pattern, name))})
    if not splits:
        if any(name.startswith(parent) for name in folder.members):
            folder.source.note("Ignored the split: it is not stored as CSV.")
        return
    chosen = folder.source.options.member or splits[0]
    if chosen not in splits:
        raise folder.source.error(
            f"graph.member={chosen} is not one of its splits, {listed(splits)}"
        )
    if len(splits) > 1:
        folder.source.note(
            f"Used the split {chosen!r} of {listed(splits)}; graph.member picks one."
        )
    parts = {
        part: _read_table(_needed(folder, f"{parent}{chosen}/{name}.csv"), np.int64, width=1)
        for name, part in _PARTS.items()
    }
    source = folder.source.with_data(b"", parent + chosen)
    add_split(source, dataset, {part: table.ravel() for part, (table, _) in parts.items()})


def _read_table(
    source: Source, dtype: type, rows: int | None = None, width: int = 0, gaps: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """A table of numbers, and each row's line. With `gaps`, empty cells and lines are NaN."""
    parts, filled, done, last_line = [], [], 0, source.last_line()
    for values, blank in _csv_blocks(source, width):
        usable, kind = np.abs(values) <= np.finfo(np.float32).max, "finite float32"
        if dtype is np.int64:
            usable = (np.abs(values) < EXACT_FLOATS) & (values == np.floor(values))
            kind = "whole number of a usable size"
        if not gaps and (row := first(~usable.all(axis=1) & ~blank)) is not None:
            value = values[row][~usable[row]][0]
            fault = "is missing or NaN" if np.isnan(value) else f"{value} is not a {kind}"
            raise source.error(f"the value {fault}", done + row + 1)
        keep = ~blank | (gaps and rows == last_line)
        parts.append(values[keep].astype(dtype))
        filled.append(keep)
        done += len(keep)
    table = np.concatenate(parts)
    if rows is not None and len(table) != rows:
        fault = "is truncated" if len(table) < rows else "is too long"
        cause = f"it {fault}: it has {counted(len(table), 'row')} in place of {rows:,}"
        raise source.error(cause, last_line)
    return table, np.flatnonzero(np.concatenate(filled)) + 1


def _csv_blocks(source: Source, width: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A row for every line, in float64, and which rows are blank. Width 0 is the first row's."""
    data = source.data if source.data.endswith(b"\n") else source.data + b"\n"
    if any(mark in data for mark in (*b' \t\v\f"', b",\n")):  # spares OGB's own files the search
        data = re.sub(_PADDING.encode(), b"", data)
    top = re.search(rb".+", data)
    names = list(map(str, range(width or (top[0].count(b",") + 1 if top else 1))))
    try:
        for batch in csv.open_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=BLOCK_BYTES, column_names=names),
            csv.ParseOptions(ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.float64()), null_values=[""]),
        ):
            blank = np.all([to_numpy(column.is_null()) for column in batch.columns], axis=0)
            yield np.column_stack([to_numpy(column) for column in batch.columns]), blank
    except pa.ArrowInvalid as error:
        place = re.search(r"Row #(\d+): (.*)", str(error))
        cause, line = (place[2], int(place[1])) if place else (str(error), None)
        raise source.error(f"it is no table of numbers ({shown(cause, 100)})", line) from None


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
