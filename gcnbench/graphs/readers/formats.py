"""Which reader takes a file, told by its content, and what to say of formats that have none.

A new format is a module with a function `read`, and a line in one of the first three tables.
It is imported on demand, so that each format pays only for its own libraries.
"""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.archives import Folder
from gcnbench.graphs.readers.source import Source

Reader = Callable[[Any], Dataset]  # of a Source or a Folder

OGB_FILE = r"(.*/|)(num-node-list\.csv|(?<=raw/)(edge\.csv|data\.npz|edge_index_dict\.npz))(\.\w+)?"
TU_FILE = r"(.+)_graph_indicator\.txt"
NETWORKX_HEADER = rb"\s*(?:#.*\n)+# GMT .*\n# ?.*\n"  # of an adjacency list
# Version 4 begins with a variable, in either byte order: type, shape, is it complex, and name.
MATLAB_4 = (
    rb"(?s:[\0-\x34]\0{3}.{8}[\0\1]\0{3}[\2-\x40]\0{3}"
    rb"|\0\0[\3\4].{9}\0{3}[\0\1]\0{3}[\2-\x40])[A-Za-z]"
)

# Each module, and how its files begin.
_BINARY = {
    "npy": rb"\x93NUMPY",
    "parquet": rb"PAR1\x15",
    "matlab": rb"MATLAB 5\.0 MAT-file|" + MATLAB_4,
}
_TEXT = {
    "matrix_market": rb"(?i)\s*%+\s*MatrixMarket\s",
    "graphml": rb"(?s)\s*(?=<[?!g]).*?<graphml[\s>]",
    "gexf": rb"(?s)\s*(?=<[?!g]).*?<gexf[\s>]",
    "gml": rb'(?:\s|#[^\n]*+|(?!graph\b)[A-Za-z]\w*+\s++(?:"[^"]*+"|[\d.]++))*+graph\s*\[',
    "node_link": rb'\s*\{\s*"',
    "pajek": rb"(?i)(?:\s|%.*+)*+\*(vertices|network)\s",
    "adjlist": NETWORKX_HEADER,
    "metis": rb"(?:\s|%.*+)*+\d++(?:[ \t]++\d++){1,3}[ \t]*+\n",  # which most edge lists do too
}
# Each module, and what all or any of a folder's members are called.
_FOLDERS = {"npz": (all, r"[^/]*\.npy"), "ogb": (any, OGB_FILE), "tu": (any, TU_FILE)}

_EXPORT = "export it as an edge list or GraphML"
_CONVERT = (
    "If you trust it, load it, and save a PyG object with "
    "np.savez('graph.npz', **data.to_dict()) or a DGL graph with "
    "np.savez('graph.npz', edge_index=torch.stack(g.edges()), num_nodes=g.num_nodes(), **g.ndata)"
)
_PICKLE = f"a pickle, which could run code. {_CONVERT}"
_WORKBOOK = "a workbook or document other than .xlsx; save the sheet as .xlsx or CSV"
_REFUSED_BINARY = {
    rb"\x80[\x02-\x05]|\(?[lcd]p0\n|c[\w.]+\n\w+\n(p0\n|q\0|\()": _PICKLE,
    rb"\x3f\xa1\xb4\x46\xf0\x4f\x2e\xdd": f"in DGL's own format. {_CONVERT}",
    rb"\xd0\xcf\x11\xe0": _WORKBOOK,
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18": (
        "packed with something other than gzip, bzip2, xz, zip or tar; unpack it first"
    ),
    rb"ARROW1\0": "an Arrow table; save it as Parquet or CSV",
    rb"MATLAB 7\.3 MAT-file": "a MATLAB file of version 7.3; save it with the option -v7",
    rb"\x89HDF": f"an HDF5 file; {_EXPORT}",
    rb"%PDF-\d|%!PS|\{\\rtf": "a PDF, PostScript or RTF document, not a graph",
}
_REFUSED_TEXT = {
    rb"(<[?!][^>]*>\s*)*<(!doctype html|(html|head|body|title|meta|div|table|h1|p|script)[\s>])": (
        "an HTML page, not a graph; download the file itself"
    ),
    rb"<[?!]|<([\w:]+)[\s>](?s:.*)</\1>": f"XML, but not GraphML or GEXF; {_EXPORT}",
    rb'\{\s*["\'}]|\[\s*[\[{"\]]|\[\s*[-\d][^\]]*\]\s*\Z': (
        f"JSON, but not of the node-link kind; {_EXPORT}"
    ),
    rb"version https://git-lfs": "a Git LFS pointer; fetch the file with git lfs pull",
    rb'(strict\s+)?(di)?graph\s*("[^"\n]*"|\w*)\s*\{(?![\'}])': f"in Graphviz's format; {_EXPORT}",
    rb"(c( .*)?\n)*p [a-z]+ \d+ \d+ *\n": f"in the DIMACS format; {_EXPORT}",
    rb"nodedef>|dl\s+n\s*=|\(tlp ": f"in the GDF, DL or TLP format; {_EXPORT}",
}
_REFUSED_MEMBERS = {
    r"\[Content_Types\]\.xml|content\.xml": _WORKBOOK,
    r"[^/]*/data\.pkl": _PICKLE,
}


def binary_reader(source: Source) -> Reader | None:
    for sign, what in _REFUSED_BINARY.items():
        if re.match(sign, source.data[:256]):
            raise source.error(f"this is {what}")
    return _find(_BINARY, source.data[:256])


def text_reader(source: Source) -> Reader:
    """Text that is nothing else is an edge list."""
    if source.options.format:
        return _reader(source.options.format)
    if re.search(r"(?i)\.adjlist(\.\w+)?$", source.name) and not source.options.columns:
        return _reader("adjlist")
    if reader := _find(_TEXT, source.data[: 2**16]):
        return reader
    refuse_text(source)
    return _reader("edge_list")


def refuse_text(source: Source) -> None:
    for sign, what in _REFUSED_TEXT.items():
        if re.match(sign, source.data[:8192].lstrip(), re.IGNORECASE):
            raise source.error(f"this is {what}")


def check_members(folder: Folder) -> None:
    for sign, what in _REFUSED_MEMBERS.items():
        if any(re.fullmatch(sign, name) for name in folder.members):
            raise folder.source.error(f"this is {what}")


def folder_reader(folder: Folder) -> Reader | None:
    """None unless the members make one data set together."""
    check_members(folder)
    for module, (so_many, sign) in _FOLDERS.items():
        if folder.members and so_many(re.fullmatch(sign, name) for name in folder.members):
            return _reader(module)
    return None


def _find(signs: dict[str, bytes], start: bytes) -> Reader | None:
    return next((_reader(module) for module, sign in signs.items() if re.match(sign, start)), None)


def _reader(module: str) -> Reader:
    return import_module(f"{__package__}.{module}").read
