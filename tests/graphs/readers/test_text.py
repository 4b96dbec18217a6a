"""Decoding, on the short texts that a guess by statistics gets wrong."""

import pytest

from gcnbench.graphs.readers.options import Options
from gcnbench.graphs.readers.source import Source
from gcnbench.graphs.readers.text import decode

TEXTS = ["a,José", "a,Zoë\n", "é;½\n", "€\tß", "€\t2", "50%,“q”\n", "c|ÉCOLE", "coding: utf-16 é"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_short_texts_are_decoded_exactly(encoding):
    for text in [*TEXTS, "1 2\n" * 2000 + "2 é\n"]:
        decoded = decode(Source("graph.txt", Options(), text.encode(encoding)))
        assert decoded.data.decode() == text
        assert bool(decoded.notes) == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_needs_no_byte_order_mark(encoding):
    for text in "1 2", "a,José\n", "1 2\n" * 2000 + "2 北\n":
        assert decode(Source("graph.txt", Options(), text.encode(encoding))).data.decode() == text
