"""The rows of other ranks that a rank's sparse matrix refers to, and how they get here."""

import numpy as np
import torch
from torch import Tensor

from gcnbench.engines.distributed.group import TorchProcessGroup
from gcnbench.graphs.sampling import sorted_distinct

ENTRIES_PER_PASS = 2**16


class Halo:
    """Lays out a table: this rank's `own` rows, then those that it needs, by their owner."""

    def __init__(self, group: TorchProcessGroup, own: int, columns: np.ndarray) -> None:
        """`columns` number the rows of all ranks. They are changed to places in the table."""
        bounds = np.array(group.offsets(own), np.int32)
        first = bounds[group.rank]
        needed = _foreign(columns, first, first + own)
        for start in range(0, len(columns), ENTRIES_PER_PASS):
            part = columns[start : start + ENTRIES_PER_PASS]
            foreign = (part < first) | (part >= first + own)
            places = own + np.searchsorted(needed, part[foreign])
            part -= first
            part[foreign] = places

        self.group, self.own, self.rows = group, own, own + len(needed)
        self._starts = np.searchsorted(needed, bounds)
        counts = group.all_gather(np.diff(self._starts))
        self._wanted_by = {}
        for target, source in group.rounds():
            asked = needed[self._starts[target] : self._starts[target + 1]] - bounds[target]
            self._wanted_by[source] = group.tensor(np.empty(counts[source][group.rank], np.int32))
            group.send_recv(group.tensor(asked), target, self._wanted_by[source], source)

    def _copies(self, table: Tensor, owner: int) -> Tensor:
        return table[self.own + self._starts[owner] : self.own + self._starts[owner + 1]]

    def gather(self, table: Tensor, spare: Tensor) -> None:
        """Fill in the rows of other ranks. `spare`, as large as the own rows, is overwritten."""
        for target, source in self.group.rounds():
            rows = self._wanted_by[target]
            outgoing = torch.index_select(table[: self.own], 0, rows, out=spare[: len(rows)])
            self.group.send_recv(outgoing, target, self._copies(table, source), source)

    def scatter_add(self, table: Tensor, spare: Tensor) -> None:
        """The transpose of `gather`: each copy is added to the row of its owner."""
        for target, source in self.group.rounds():
            rows = self._wanted_by[source]
            self.group.send_recv(self._copies(table, target), target, spare[: len(rows)], source)
            table.index_add_(0, rows, spare[: len(rows)])


def _foreign(columns: np.ndarray, first: int, stop: int) -> np.ndarray:
    """The distinct columns outside first:stop, in memory proportional to their number."""
    found, start = np.empty(0, np.int32), 0
    while start < len(columns):
        part = columns[start : start + max(ENTRIES_PER_PASS, len(found))]
        found = sorted_distinct(np.concatenate([found, part[(part < first) | (part >= stop)]]))
        start += len(part)
    return found
