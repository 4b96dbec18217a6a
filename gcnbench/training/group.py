"""The processes that train one problem together, each on a run of its rows."""

from typing import TypeVar

import numpy as np

T = TypeVar("T")
Number = TypeVar("Number", int, float)
EXCHANGE = "exchange with other ranks"  # in a profile


class ProcessGroup:
    """A group of one, which needs no torch. A larger one overrides `all_gather` and `barrier`.

    Every rank must make the same calls in the same order.
    """

    rank, size = 0, 1
    sent_bytes, waited_seconds = 0, 0.0  # in all exchanges so far

    def all_gather(self, value: T) -> list[T]:
        """Every rank's value, in the order of the ranks."""
        return [value]

    def barrier(self) -> None:
        """Wait for every rank."""

    def total(self, value: Number) -> Number:
        return sum(self.all_gather(value))

    def concatenate(self, rows: np.ndarray) -> np.ndarray:
        """The rows of all ranks."""
        return rows if self.size == 1 else np.concatenate(self.all_gather(rows))

    def offsets(self, count: int) -> list[int]:
        """Where each rank's `count` items start among those of all ranks, and then their total."""
        return np.cumsum([0, *self.all_gather(count)]).tolist()

    def span(self, count: int) -> tuple[slice, int]:
        """Where this rank's `count` items lie among those of all ranks, and their total."""
        offsets = self.offsets(count)
        return slice(offsets[self.rank], offsets[self.rank + 1]), offsets[-1]


SINGLE_PROCESS = ProcessGroup()
