"""Decoding, on the short texts that a guess by statistics gets wrong."""

import re

import numpy as np
import pytest

from tests.graphs.readers.test_edge_lists import read

TEXTS = ["a,José", "a,Zoë\n", "é;½\n", "€\tß", "€\t2", "50%,“q”\n", "c|ÉCOLE", "coding: utf-16,é"]


def notes_on_reading(text, encoding):
    dataset = read(text.encode(encoding), names=True, header=False)
    cells = re.split(r"[,;|\t\n]", text.strip())
    assert np.array(dataset.node_ids).tolist() == list(dict.fromkeys(cells))
    return " ".join(dataset.notes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_short_texts_are_decoded_exactly(encoding):
    for text in [*TEXTS, "1,2\n" * 2000 + "2,é\n"]:
        assert ("Windows-1252" in notes_on_reading(text, encoding)) == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_wide_encodings_need_no_byte_order_mark(encoding):
    for text in "1,2", "a,José\n", "é,a", "1,2\n" * 2000 + "2,北\n":
        assert "Windows-1252" not in notes_on_reading(text, encoding)
