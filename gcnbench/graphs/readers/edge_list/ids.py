"""Node ids as they are written: `7`, `7.0` and `7e0` are one node, and `007` is another."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnbench.graphs.readers.numbering import Numbered, number_integers, number_names
from gcnbench.graphs.readers.numerals import EXACT_FLOATS, NUMBER
from gcnbench.graphs.readers.rows import first, matches, to_numpy
from gcnbench.graphs.readers.source import Source, shown

AS_WRITTEN = "graph.names=true takes every id as it is written"
_INTEGER = r"-?[0-9]+"
_SHORTENED = r"[0-9]\.[0-9]{1,5}E\+1[1-9]"  # Excel saves long numbers to six digits


def number_ids(
    source: Source, sides: tuple[pa.ChunkedArray, pa.ChunkedArray], lines: np.ndarray
) -> Numbered:
    if not source.options.names:
        if (ends := plain_integers(sides)) is not None:
            return number_integers(ends)
        if all(matches(chunk, NUMBER).all() for side in sides for chunk in side.chunks):
            sides = respelt(source, sides[0], lines), respelt(source, sides[1], lines)
            if (ends := plain_integers(sides)) is not None:
                return number_integers(ends)
    return number_names(*sides)


def plain_integers(sides: tuple[pa.ChunkedArray, pa.ChunkedArray]) -> np.ndarray | None:
    """None unless every id is a 64-bit integer in its one plain spelling."""
    for dtype in (np.int64, np.uint64):
        ends = np.empty((2, len(sides[0])), dtype)
        with suppress(pa.ArrowInvalid), ThreadPoolExecutor(2) as pool:
            return ends if all(pool.map(_cast_plainly, sides, ends)) else None
    return None


def _cast_plainly(side: pa.ChunkedArray, out: np.ndarray) -> bool:
    start, kind = 0, pa.from_numpy_dtype(out.dtype)
    for chunk in side.chunks:
        chunk[:1].cast(kind)  # a cast is slow to fail on many cells
        values = chunk.cast(kind)
        odd = pc.less(chunk, "1")  # only a sign or a zero can begin another spelling
        if not values.filter(odd).cast(pa.string()).equals(chunk.filter(odd)):
            return False
        out[start : start + len(chunk)] = values.to_numpy()
        start += len(chunk)
    return True


def respelt(
    source: Source, ids: pa.ChunkedArray, lines: np.ndarray, key: str = "graph.columns"
) -> pa.ChunkedArray:
    """Whole numbers that were written as floats, written as integers."""
    floating = ~matches(ids, _INTEGER)
    values = np.where(floating, to_numpy(ids.cast(pa.float64())), 0)
    if (row := first(values != np.floor(values))) is not None:
        raise source.error(
            f"the id {shown(ids[row].as_py())} is a fraction; {key} picks other columns, "
            f"and {AS_WRITTEN}",
            lines[row],
        )
    rounded = np.abs(values) >= EXACT_FLOATS
    if np.abs(values).max() >= 1e11:
        rounded |= matches(ids, _SHORTENED)
    if (row := first(rounded)) is not None:
        raise source.error(
            f"the id {shown(ids[row].as_py())} was rounded when it was saved, which can merge "
            f"nodes; save the ids as text or integers, or {AS_WRITTEN}",
            lines[row],
        )
    integers = pa.chunked_array(np.array_split(values.astype(np.int64), ids.num_chunks))
    return pc.if_else(floating, integers.cast(pa.string()), ids)
