"""Tell a file's format by its content, and hand it to that format's reader.

Readers are imported on demand, so that each format pays only for its own libraries.
"""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Any

from gcnbench.errors import UsageError
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers import foreign
from gcnbench.graphs.readers.containers import Folder, open_path
from gcnbench.graphs.readers.options import read_options
from gcnbench.graphs.readers.source import Source, listed
from gcnbench.graphs.readers.text import as_text

_MATRIX_MARKET = rb"(?i)\s*%+\s*MatrixMarket\s"
_GRAPHML = rb"(?s)\s*(?=<[?!g]).*?<graphml[\s>]"
_GML = rb'(?:\s|#[^\n]*+|(?!graph\b)[A-Za-z]\w*+\s++(?:"[^"]*+"|[\d.]++))*+graph\s*\['
_PAPERWORK = r"(?i)(readme|licen[cs]e|copying|citation|release|meta\.|ent\.).*|.*\.(md|pdf|bib)"
_EDGE_FILE = r"(?i)out\..*|.*edge.*|.*\.(mtx|graphml|gml|npz|cites)(\.\w+)?"


def read_graph(path: str, weighted: bool = False, **options: Any) -> Dataset:
    """Read a file, an archive or a folder. Input that is wrong or ambiguous is a UsageError."""
    settings = read_options({"weighted": weighted, **options})
    if not path:
        raise UsageError("graph=file needs graph.path=FILE")
    opened = open_path(Source(str(path), settings), Path(os.path.expanduser(str(path))))
    return _read(opened)


def _read(opened: Source | Folder) -> Dataset:
    if isinstance(opened, Folder):
        return _read_folder(opened)
    if opened.data.startswith(b"\x93NUMPY"):
        from gcnbench.graphs.readers.edge_array import load_array, read_edge_array

        return read_edge_array(opened, load_array(opened))
    foreign.refuse_foreign_bytes(opened)
    opened.data = as_text(opened).data  # in place, which frees the bytes as they were
    start = opened.data[: 2**16]
    if re.match(_MATRIX_MARKET, start):
        from gcnbench.graphs.readers.matrix_market import read_matrix_market

        return read_matrix_market(opened)
    if (graphml := re.match(_GRAPHML, start)) or re.match(_GML, start):
        from gcnbench.graphs.readers import markup

        return markup.read_graphml(opened) if graphml else markup.read_gml(opened)
    foreign.refuse_foreign_text(opened)
    if re.search(r"(?i)\.mtx(\.\w+)?$", opened.name) and opened.options.header is None:
        raise opened.error(
            "it has no MatrixMarket banner; if it is a plain edge list, set graph.header=false", 1
        )
    from gcnbench.graphs.readers.edge_list import read_edge_list

    return read_edge_list(opened)


def _read_folder(folder: Folder) -> Dataset:
    from gcnbench.graphs.readers.npz import read_npz
    from gcnbench.graphs.readers.ogb import raw_folders, read_ogb

    foreign.refuse_foreign_archive(folder.source, folder.members)
    if folder.members and all(re.fullmatch(r"[^/]*\.npy", name) for name in folder.members):
        return read_npz(folder)
    if len(raw := raw_folders(folder)) > 1:
        raise folder.source.error(f"it holds several OGB data sets, {listed(raw)}; name one")
    return read_ogb(folder, raw[0]) if raw else _read(folder.open(_graph_member(folder)))


def _graph_member(folder: Folder) -> str:
    source, paths = folder.source, [PurePosixPath(name) for name in folder.members]
    names = dict(zip(paths, folder.members, strict=True))
    if wanted := source.options.member:
        found = [path for path in paths if wanted in (str(path), path.name)]
    else:
        found = [path for path in paths if not re.fullmatch(_PAPERWORK, path.name)]
        found = [path for path in found if re.fullmatch(_EDGE_FILE, path.name)] or found
        # SuiteSparse packs NAME/NAME.mtx with right-hand sides and coordinates.
        found = [path for path in found if path.name == f"{path.parent.name}.mtx"] or found
    if not paths:
        raise source.error("it holds no files")
    if len(found) != 1:
        choices = listed(map(str, found or paths))
        raise source.error(f"it holds {choices}; name the graph's file with graph.member=NAME")
    if others := [str(path) for path in paths if path != found[0]]:
        source.note(f"Read {listed(map(str, found))}, and ignored {listed(others)}.")
    return names[found[0]]
