"""Files that are plainly something else, and what to do about each."""

import re
from collections.abc import Iterable

from gcnbench.graphs.readers.source import Source

_EXPORT = "export it as an edge list or GraphML"
_PICKLE = f"a pickle, which could run code; {_EXPORT}"
_WORKBOOK = "a workbook or document; save the sheet as CSV"
_BY_MAGIC = {
    rb"\x80[\x02-\x05]|\(?[lcd]p0\n|c[\w.]+\n\w+\n(p0\n|q\0|\()": _PICKLE,
    rb"\xd0\xcf\x11\xe0": _WORKBOOK,
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18": (
        "packed with something other than gzip, bzip2, xz, zip or tar; unpack it first"
    ),
    rb"PAR1\x15|ARROW1\0": "a Parquet or Arrow table; save it as CSV",
    rb"\x89HDF|MATLAB \d\.\d MAT-file": f"an HDF5 or MATLAB file; {_EXPORT}",
    rb"%PDF-\d|%!PS|\{\\rtf": "a PDF, PostScript or RTF document, not a graph",
}
_BY_TEXT = {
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
_BY_MEMBER = {r"\[Content_Types\]\.xml|content\.xml": _WORKBOOK, r"[^/]*/data\.pkl": _PICKLE}


def refuse_foreign_bytes(source: Source) -> None:
    _refuse(source, (what for sign, what in _BY_MAGIC.items() if re.match(sign, source.data[:256])))


def refuse_foreign_text(source: Source) -> None:
    start = source.data[:8192].lstrip()
    _refuse(source, (what for sign, what in _BY_TEXT.items() if re.match(sign, start, re.I)))


def refuse_foreign_archive(source: Source, names: Iterable[str]) -> None:
    pairs = ((name, sign) for name in names for sign in _BY_MEMBER)
    _refuse(source, (_BY_MEMBER[sign] for name, sign in pairs if re.fullmatch(sign, name)))


def _refuse(source: Source, findings: Iterable[str]) -> None:
    for what in findings:
        raise source.error(f"this is {what}")
