"""`graph.features_from`, `labels_from` and `split_from`: node data in files of its own."""

import os
from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from gcnbench.graphs.readers.archives import Folder, open_path
from gcnbench.graphs.readers.formats import binary_reader, check_members, refuse_text
from gcnbench.graphs.readers.node_tables.arrays import read_array
from gcnbench.graphs.readers.node_tables.layout import TableLayout
from gcnbench.graphs.readers.node_tables.table import NodeRows, Wanted, asked_names, read_table
from gcnbench.graphs.readers.node_tables.text import read_layout
from gcnbench.graphs.readers.npy import large_table
from gcnbench.graphs.readers.parquet import parquet_table
from gcnbench.graphs.readers.source import Expansion, Source, listed
from gcnbench.graphs.readers.text import decode
from gcnbench.graphs.readers.text_table.node_clues import IsNode
from gcnbench.graphs.references import REFERENCE_KEYS, split_reference
from gcnbench.graphs.row_source import FileRows

_NODE_FILES = "nodes", "node", "vertices"


def read_files(graph: Source, given: Container[str], is_node: IsNode) -> Iterator[NodeRows]:
    """What is `given` in memory replaces a file."""
    files: dict[str, Wanted] = {}
    spellings: dict[str, str] = {}  # one file that serves several keys is read once
    for key in REFERENCE_KEYS:
        what = key.removesuffix("_from")
        if (reference := getattr(graph.options, key)) and what not in given:
            path, column = split_reference(reference)
            path = spellings.setdefault(os.path.realpath(path), path)
            files.setdefault(path, {})[what] = column
    for path, wanted in files.items():
        source = replace(graph, name=path, expansion=Expansion())
        if wanted == {"features": None} and (array := large_table(source, Path(path))):
            yield NodeRows(source, len(array), {"features": FileRows(array)})
            continue
        file = _node_file(open_path(source.with_options(separator=None), Path(path)))
        if isinstance(file, Folder) or file.data.startswith(b"\x93NUMPY"):
            yield from (read_array(file, what, name) for what, name in wanted.items())
        else:
            yield _read_table(file, wanted, is_node, "labels" in given)


def _read_table(file: Source, wanted: Wanted, is_node: IsNode, witness: bool) -> NodeRows:
    if file.data.startswith(b"PAR1"):
        table = parquet_table(file)
        layout = TableLayout(table.source, table.names, table.top(), index=table.index)
        return read_table(layout, table, wanted, is_node, witness)
    if binary_reader(file):
        raise file.error("node data is read from tables and NumPy's files; save it as one of them")
    file = decode(file)
    if file.data.lstrip().startswith((b'{"', b"[{", b"{\n", b"[\n")):
        raise file.error("this is JSON; save node data as a table with a row for each node")
    refuse_text(file)
    layout, blocks = read_layout(file, is_node, list(asked_names(file, wanted)))
    return read_table(layout, blocks, wanted, is_node, witness)


def _node_file(opened: Source | Folder) -> Source | Folder:
    """A folder is left only if it is an NPZ file."""
    while isinstance(opened, Folder):
        check_members(opened)
        if opened.members and all(name.endswith(".npy") for name in opened.members):
            break
        names = list(opened.members)
        called = [name for name in names if PurePosixPath(name).stem.lower() in _NODE_FILES]
        if len(found := called or names) != 1:
            cause = f"it holds {listed(names) or 'nothing'}; call the table of nodes `nodes`"
            raise opened.source.error(f"{cause}, or save it alone")
        opened = opened.open(found[0])
    return opened
