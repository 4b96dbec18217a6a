"""Even work from uneven rows.

The rows of a tile advance in step, so rows are taken longest first and a tile's are alike. A row
of over PIECE entries is a hub: its pieces are summed like rows of their own, and then added up.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

PIECE = 128


class Hubs(NamedTuple):
    starts: Tensor  # the entries of each piece
    stops: Tensor
    bounds: Tensor  # hub h has the pieces bounds[h]:bounds[h + 1]

    @property
    def rows(self) -> int:
        return len(self.bounds) - 1

    @property
    def pieces(self) -> int:
        return len(self.starts)


def longest_first(indptr: np.ndarray) -> np.ndarray:
    """An order of the rows. Hubs lead it, in any order."""
    # NumPy sorts 16-bit keys in linear time.
    keys = -np.minimum(np.diff(indptr), PIECE + 1).astype(np.int16)
    return np.argsort(keys, kind="stable").astype(np.int32)


def cut_hubs(indptr: np.ndarray, device: torch.device) -> Hubs:
    """Hubs are numbered as in `longest_first`."""
    rows = np.flatnonzero(np.diff(indptr) > PIECE)
    first, last = indptr[rows].astype(np.int64), indptr[rows + 1].astype(np.int64)
    counts = -((first - last) // PIECE)
    bounds = np.concatenate([[0], np.cumsum(counts)])
    starts = np.repeat(first - PIECE * bounds[:-1], counts) + PIECE * np.arange(bounds[-1])
    stops = np.minimum(starts + PIECE, np.repeat(last, counts))
    return Hubs(*(torch.from_numpy(array).to(device) for array in (starts, stops, bounds)))
