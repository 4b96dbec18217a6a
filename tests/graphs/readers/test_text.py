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
