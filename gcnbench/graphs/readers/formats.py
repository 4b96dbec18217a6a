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

# Each module, and how its files begin.
_BINARY = {"npy": rb"\x93NUMPY"}
_TEXT = {
    "matrix_market": rb"(?i)\s*%+\s*MatrixMarket\s",
    "graphml": rb"(?s)\s*(?=<[?!g]).*?<graphml[\s>]",
    "gml": rb'(?:\s|#[^\n]*+|(?!graph\b)[A-Za-z]\w*+\s++(?:"[^"]*+"|[\d.]++))*+graph\s*\[',
}
# Each module, and what all or any of a folder's members are called.
_FOLDERS = {"npz": (all, r"[^/]*\.npy"), "ogb": (any, OGB_FILE)}

_EXPORT = "export it as an edge list or GraphML"
_PICKLE = f"a pickle, which could run code; {_EXPORT}"
_WORKBOOK = "a workbook or document; save the sheet as CSV"
_REFUSED_BINARY = {
    rb"\x80[\x02-\x05]|\(?[lcd]p0\n|c[\w.]+\n\w+\n(p0\n|q\0|\()": _PICKLE,
    rb"\xd0\xcf\x11\xe0": _WORKBOOK,
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18": (
        "packed with something other than gzip, bzip2, xz, zip or tar; unpack it first"
    ),
    rb"PAR1\x15|ARROW1\0": "a Parquet or Arrow table; save it as CSV",
    rb"\x89HDF|MATLAB \d\.\d MAT-file": f"an HDF5 or MATLAB file; {_EXPORT}",
    rb"%PDF-\d|%!PS|\{\\rtf": "a PDF, PostScript or RTF document, not a graph",
}
_REFUSED_TEXT = {
    rb"(<[?!][^>]*>\s*)*<(!doctype html|(html|head|body|title|meta|div|table|h1|p|script)[\s>])": (
        "an HTML page, not a graph; download the file itself"
    ),
    rb"<[?!]|<([\w:]+)[\s>](?s:.*)</\1>": f"XML, but not GraphML; {_EXPORT}",
    rb'\{\s*["\'}]|\[\s*[\[{"\]]|\[\s*[-\d][^\]]*\]\s*\Z': f"JSON, which is not read; {_EXPORT}",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the file with git lfs pull",
    rb"(%.*\n)*\*(vertices|network)\s": f"in Pajek's format; {_EXPORT}",
    rb'(strict\s+)?(di)?graph\s*("[^"\n]*"|\w*)\s*\{(?![\'}])': f"in Graphviz's format; {_EXPORT}",
    rb"(c( .*)?\n)*p [a-z]+ \d+ \d+ *\n": f"in the DIMACS format; {_EXPORT}",
    rb"nodedef>|dl\s+n\s*=|\(tlp ": f"in the GDF, DL or TLP format; {_EXPORT}",
    rb"(#.*\n)+# GMT .*\n# .*\n": f"a NetworkX adjacency list; {_EXPORT}",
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
    if reader := _find(_TEXT, source.data[: 2**16]):
        return reader
    for sign, what in _REFUSED_TEXT.items():
        if re.match(sign, source.data[:8192].lstrip(), re.IGNORECASE):
            raise source.error(f"this is {what}")
    if re.search(r"(?i)\.mtx(\.\w+)?$", source.name) and source.options.header is None:
        raise source.error(
            "it has no MatrixMarket banner; if it is a plain edge list, set graph.header=false", 1
        )
    return _reader("edge_list")


def folder_reader(folder: Folder) -> Reader | None:
    """None unless the members make one data set together."""
    for sign, what in _REFUSED_MEMBERS.items():
        if any(re.fullmatch(sign, name) for name in folder.members):
            raise folder.source.error(f"this is {what}")
    for module, (so_many, sign) in _FOLDERS.items():
        if folder.members and so_many(re.fullmatch(sign, name) for name in folder.members):
            return _reader(module)
    return None


def _find(signs: dict[str, bytes], start: bytes) -> Reader | None:
    return next((_reader(module) for module, sign in signs.items() if re.match(sign, start)), None)


def _reader(module: str) -> Reader:
    return import_module(f"{__package__}.{module}").read
