"""A pass with arrays on disk runs chunk by chunk, and the disk works while the steps do."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from gcnbench.base.arrays import shifted
from gcnbench.fused.planner.placement import in_pages
from gcnbench.fused.planner.program import Traffic
from gcnbench.fused.planner.symbols import Array, Symbol
from gcnbench.fused.runner.disk import Disk, Transfer

LOADED_AT_ONCE = 2**22  # bytes


def in_chunks(
    traffic: Traffic,
    disk: Disk,
    offsets: Mapping[Array, int],
    value: Callable[[Array], np.ndarray],
    bind: Callable[[Symbol, dict[Array, Any]], Callable[[], Any]],
) -> Iterator[Callable[[], Any]]:
    """`bind` takes a chunk's schedule, and what stands for the arrays on disk."""
    arrays, chunks = [*traffic.read, *traffic.written], traffic.chunks
    ends = list(accumulate(array.row_bytes * traffic.window_rows for array in arrays))
    turns = [dict(zip(arrays, np.split(row, ends), strict=False)) for row in value(traffic.windows)]

    def transfers(writes: bool, number: int) -> Iterator[Transfer]:
        needed = traffic.written if writes else traffic.read
        for array, last in needed.items() if 0 <= number < len(chunks) else ():
            rows = chunks[number].rows
            if (size := (min(rows.stop, last) - rows.start) * array.row_bytes) > 0:
                offset = offsets[array] + rows.start * array.row_bytes
                yield Transfer(writes, offset, turns[number % 2][array][: in_pages(size)])

    copies = {array: value(copy) for array, copy in traffic.loaded.items()}
    loads = [
        Transfer(False, offsets[array] + first, copy[first : first + LOADED_AT_ONCE])
        for array, copy in copies.items()
        for first in range(0, len(copy), LOADED_AT_ONCE)
    ]
    whole = {array: np.ndarray(array.shape, array.dtype, copy) for array, copy in copies.items()}
    yield partial(disk.exchange, [*loads, *transfers(False, 0)])
    for number, (rows, schedule) in enumerate(chunks):
        yield partial(disk.exchange, [*transfers(False, number + 1), *transfers(True, number - 1)])
        windows = {a: _shifted(a, window, rows.start) for a, window in turns[number % 2].items()}
        yield bind(schedule, whole | windows)
    yield partial(disk.exchange, [*transfers(True, len(chunks) - 1)])
    yield partial(disk.exchange)


def _shifted(array: Array, window: np.ndarray, first: int) -> np.ndarray:
    """Steps find row `first` at the start of the window, and need not know of the disk."""
    return shifted(window.view(array.dtype).reshape(-1, array.shape[1]), first, array.shape[0])
