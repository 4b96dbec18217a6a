"""Bytes to the one form that the parsers take: UTF-8 with line feeds."""

import codecs
import json
import math

from gcnbench.graphs.readers.source import Source

_NOT_CONTROL = bytes([*b"\t\n\v\f", *range(32, 256)])
_REMEDY = "if it is whole and meant as text, save it as UTF-8"


def decode(source: Source) -> Source:
    from charset_normalizer import from_bytes  # which a worker's own Python may lack

    # Ids are no prose, so the library's scoring of prose is turned off: what decodes, fits. Offered
    # every Unicode encoding, it would take many a short Windows-1252 file for UTF-16.
    match = from_bytes(
        source.data.removeprefix(codecs.BOM_UTF8),
        cp_isolation=[json.detect_encoding(source.data).removesuffix("-sig"), "cp1252"],
        preemptive_behaviour=False,
        threshold=math.inf,
        steps=1,
        chunk_size=1,
    ).best()
    if match is None:
        raise source.error(f"this is binary data, or text in an unknown encoding; {_REMEDY}")
    if match.encoding == "cp1252":
        # Where some of it is UTF-8, one name may be spelt in two ways.
        if source.data.decode(errors="ignore").isascii():
            source.note("The text is not UTF-8, and was read as Windows-1252.")
        else:
            source.guess(
                "The text is only partly UTF-8, and was read as Windows-1252; save it again."
            )
    # Joined files have marks in the middle, and pasted text has no-break spaces.
    data = str(match).replace("\ufeff", "").replace("\xa0", " ").encode()
    del match  # which holds the whole text
    if b"\r" in data:
        # Python's csv module ends lines with \r\r\n on Windows, unless told otherwise.
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    data = data.removesuffix(b"\x1a")  # left by `copy a+b` on Windows
    if controls := data.translate(None, _NOT_CONTROL):
        line = data.count(b"\n", 0, data.index(controls[0])) + 1
        cause = f"binary data (byte {controls[0]:#04x}), where text belongs; {_REMEDY}"
        raise source.error(cause, line)
    return source.with_data(data)
