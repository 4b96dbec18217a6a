"""Sorting more keys than memory holds: in runs, which are then merged.

A stream is the pieces of a sorted array without repeats. A piece holds integer keys, or has two
columns, of which the second travels with the key.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gcnbench.base.progress import tracked
from gcnbench.graphs import spool
from gcnbench.graphs.sampling import sorted_distinct
from gcnbench.graphs.spool import Spool

Pieces = Iterable[np.ndarray]


def keys_of(piece: np.ndarray) -> np.ndarray:
    return piece if piece.ndim == 1 else piece[:, 0]


def _sorted(pieces: list[np.ndarray]) -> np.ndarray:
    """It empties the list. Keys with a second column have to be distinct already."""
    whole = np.concatenate(pieces)
    pieces.clear()
    return sorted_distinct(whole) if whole.ndim == 1 else whole.take(whole[:, 0].argsort(), axis=0)


def sorted_runs(pieces: Pieces) -> list[Spool]:
    """Streams that together hold the pieces' keys."""
    runs, held, size = [], [], 0
    for piece in pieces:
        held.append(piece)
        if (size := size + piece.nbytes) >= spool.HELD_BYTES:
            runs.append(Spool([_sorted(held)], spill=True))
            size = 0
    return [*runs, Spool([_sorted(held)])] if held else runs


def sorted_stream(pieces: Pieces, step: str = "sorting the edges") -> Iterator[np.ndarray]:
    runs = sorted_runs(pieces)
    return tracked(step, merged(runs), sum(map(len, runs)))


class Cursor:
    """A place in a stream."""

    def __init__(self, stream: Pieces) -> None:
        self._rest = filter(len, stream)
        self.piece = next(self._rest, None)

    def through(self, key: Any) -> Iterator[np.ndarray]:
        """Moves on past this key, and gives what it passes."""
        while (piece := self.piece) is not None:
            if (end := bisect_right(keys_of(piece), key)) < len(piece):
                self.piece = piece[end:]
                if end:
                    yield piece[:end]
                return
            self.piece = next(self._rest, None)
            yield piece


def merged(streams: Iterable[Pieces]) -> Iterator[np.ndarray]:
    cursors = list(map(Cursor, streams))
    while ends := [keys_of(own.piece)[-1] for own in cursors if own.piece is not None]:
        last = min(ends)  # no stream has a smaller key in a later piece
        parts = [part for own in cursors for part in own.through(last)]
        yield _sorted(parts) if len(parts) > 1 else parts[0]


def without(stream: Pieces, others: Pieces) -> Iterator[np.ndarray]:
    cursor = Cursor(others)
    for piece in filter(len, stream):
        kept = np.ones(len(piece), bool)
        for part in cursor.through(piece[-1]):
            span = slice(piece.searchsorted(part[0]), piece.searchsorted(part[-1], "right"))
            kept[span] = part[part.searchsorted(piece[span])] != piece[span]
        yield piece[kept]


def picked(stream: Pieces, places: Pieces) -> Iterator[np.ndarray]:
    cursor, start = Cursor(places), 0
    for piece in stream:
        yield from (piece[own - start] for own in cursor.through(start + len(piece) - 1))
        start += len(piece)


def absent(stream: Pieces, ranks: Pieces) -> Iterator[np.ndarray]:
    """Of the numbers from 0 that the stream lacks, those with these ranks."""
    cursor, start = Cursor(ranks), 0
    for piece in filter(len, stream):
        gaps = piece - np.arange(start, start + len(piece))  # the absent numbers below each
        for own in cursor.through(gaps[-1] - 1):
            yield own + start + gaps.searchsorted(own, "right")
        start += len(piece)
    yield from (own + start for own in cursor.through(np.iinfo(np.int64).max))
