"""Which reader takes a file, told by its content, and what to say of formats that have none.

A new format is a module with a function `read`, and a line in one of the tables of readers.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers import (
    adjlist,
    edge_list,
    matlab,
    matrix_market,
    metis,
    npy,
    npz,
    ogb,
    pajek,
    parquet,
    tu,
)
from gcnbench.graphs.readers.archives import Folder
from gcnbench.graphs.readers.source import Source

Reader = Callable[[Any], Dataset]  # of a Source or a Folder

# How each reader's files begin.
_BINARY = {
    rb"\x93NUMPY": npy.read,
    rb"PAR1\x15": parquet.read,
    rb"MATLAB 5\.0 MAT-file|" + matlab.MATLAB_4: matlab.read,
}
_TEXT = {
    rb"(?i)\s*%+\s*MatrixMarket\s": matrix_market.read,
    rb"(?i)(?:\s|%.*+)*+\*(vertices|network)\s": pajek.read,
    adjlist.NETWORKX_HEADER: adjlist.read,
    rb"(?:\s|%.*+)*+\d++(?:[ \t]++\d++){1,3}[ \t]*+\n": metis.read,  # as most edge lists do too
}
_GRAPHML = rb"(?s)\s*(?=<[?!g]).*?<graphml[\s>]"
_GEXF = rb"(?s)\s*(?=<[?!g]).*?<gexf[\s>]"
_GML = rb'(?:\s|#[^\n]*+|(?!graph\b)[A-Za-z]\w*+\s++(?:"[^"]*+"|[\d.]++))*+graph\s*\['
_NODE_LINK = rb'\s*\{\s*"'
_NAMED = {"edge_list": edge_list.read, "adjlist": adjlist.read, "metis": metis.read}
# What all or any of a folder's members are called.
_FOLDERS = {
    npz.read: (all, r"[^/]*\.npy"),
    ogb.read: (any, ogb.OGB_FILE),
    tu.read: (any, tu.TU_FILE),
}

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
        return _NAMED[source.options.format]
    if re.search(r"(?i)\.adjlist(\.\w+)?$", source.name) and not source.options.columns:
        return adjlist.read
    start = source.data[: 2**16]
    if reader := _networkx_reader(start) or _find(_TEXT, start):
        return reader
    refuse_text(source)
    return edge_list.read


def _networkx_reader(start: bytes) -> Reader | None:
    """NetworkX is slow to load, so only these formats pay for it."""
    if not any(re.match(sign, start) for sign in (_GRAPHML, _GEXF, _GML, _NODE_LINK)):
        return None
    from gcnbench.graphs.readers import gexf, gml, graphml, node_link

    signs = {_GRAPHML: graphml.read, _GEXF: gexf.read, _GML: gml.read, _NODE_LINK: node_link.read}
    return _find(signs, start)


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
    for reader, (so_many, sign) in _FOLDERS.items():
        if folder.members and so_many(re.fullmatch(sign, name) for name in folder.members):
            return reader
    return None


def _find(signs: Mapping[bytes, Reader], start: bytes) -> Reader | None:
    return next((reader for sign, reader in signs.items() if re.match(sign, start)), None)
