"""Sums over the entries of a CSR matrix. `values` is None where they are all one."""

import triton
import triton.language as tl
from torch import Tensor

from gcnbench.fused.kernels.gpu.schedule import Hubs
from gcnbench.fused.kernels.gpu.tiles import Launch, bind, padded, tile, tile_count, tile_rows

AHEAD = tl.constexpr(4)  # entries of a row whose loads are in flight at once
MAX_LANES = 128  # wider rows are shared between programs


@triton.jit
def span(
    starts: tl.tensor, stops: tl.tensor, rows: tl.tensor, wanted: tl.tensor
) -> tuple[tl.tensor, ...]:
    """Each row's first entry, and how many it has; none if it is not wanted."""
    start = tl.load(starts + rows, wanted, 0)
    return start, (tl.load(stops + rows, wanted, 0) - start).to(tl.int32)


@triton.jit
def entry(
    columns: tl.tensor, values: tl.tensor, start: tl.tensor, count: tl.tensor, place: tl.tensor
) -> tuple[tl.tensor, ...]:
    """Whether each row has an entry in that place, and its column and value."""
    present = place < count
    column = tl.load(columns + start + place, present, 0).to(tl.int64)
    value = 1.0
    if values is not None:
        value = tl.load(values + start + place, present, 0.0)
    return present, column, value


@triton.jit
def gather(
    start: tl.tensor, count: tl.tensor, columns: tl.tensor, values: tl.tensor, x: tl.tensor,
    lanes: tl.tensor, WIDTH: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """For each row, the sum over its entries of value * x[column, lanes]."""
    total = tl.zeros((start.shape[0], lanes.shape[1]), tl.float32)
    longest = tl.max(count)
    done = 0
    while done < longest:
        for ahead in tl.static_range(AHEAD):
            present, column, value = entry(columns, values, start, count, done + ahead)
            total += value * tl.load(x + column * WIDTH + lanes, present & (lanes < WIDTH), 0.0)
        done += AHEAD
    return total


@triton.jit(do_not_specialize=["begin", "end"])
def sum_rows(
    begin: tl.tensor, end: tl.tensor, order: tl.tensor, starts: tl.tensor, stops: tl.tensor,
    columns: tl.tensor, values: tl.tensor, x: tl.tensor, out: tl.tensor, WIDTH: tl.constexpr,
    LANES: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """out[row] = gather(row) for the rows order[begin:end], or begin:end without an order."""
    rows = begin + tile(tl.program_id(0), ROWS)
    real = rows < end
    if order is not None:
        rows = tl.load(order + rows, real, 0).to(tl.int64)
    lanes = tl.program_id(1) * LANES + tl.arange(0, LANES)[None, :]
    start, count = span(starts, stops, rows, real)
    total = gather(start, count, columns, values, x, lanes, WIDTH)
    tl.store(out + rows * WIDTH + lanes, total, real & (lanes < WIDTH))


@triton.jit
def add_pieces(
    order: tl.tensor, bounds: tl.tensor, pieces: tl.tensor, out: tl.tensor, WIDTH: tl.constexpr,
    LANES: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """out[order[hub]], or out[hub] without an order, is the sum of the hub's pieces."""
    hub = tl.program_id(0).to(tl.int64)
    lanes = tl.program_id(1) * LANES + tl.arange(0, LANES)[None, :]
    done, stop = tl.load(bounds + hub), tl.load(bounds + hub + 1)
    total = tl.zeros((ROWS, LANES), tl.float32)
    while done < stop:
        rows = done + tl.arange(0, ROWS)[:, None]
        total += tl.load(pieces + rows * WIDTH + lanes, (rows < stop) & (lanes < WIDTH), 0.0)
        done += ROWS
    if order is not None:
        hub = tl.load(order + hub).to(tl.int64)
    tl.store(out + hub * WIDTH + lanes, tl.sum(total, 0)[None, :], lanes < WIDTH)


def _tiling(width: int) -> tuple[int, int]:
    """The lanes and rows of a program."""
    lanes = min(padded(width), MAX_LANES)
    return lanes, tile_rows(width if width <= lanes else lanes - width % 4)


def bind_row_sums(
    begin: int, order: Tensor | None, starts: Tensor, stops: Tensor, columns: Tensor,
    values: Tensor | None, x: Tensor, out: Tensor,
) -> Launch:  # fmt: skip
    end, width = len(starts), x.shape[1]
    lanes, rows = _tiling(width)
    grid = tile_count(end - begin, rows), tile_count(width, lanes)
    return bind(
        sum_rows, grid, begin, end, order, starts, stops, columns, values, x, out, width, lanes,
        rows,
    )  # fmt: skip


def bind_hub_totals(hubs: Hubs, order: Tensor | None, pieces: Tensor, out: Tensor) -> Launch:
    width = pieces.shape[1]
    lanes, rows = _tiling(width)
    grid = hubs.rows, tile_count(width, lanes)
    return bind(add_pieces, grid, order, hubs.bounds, pieces, out, width, lanes, 4 * rows)


def bind_hub_sums(
    hubs: Hubs, order: Tensor | None, columns: Tensor, values: Tensor | None, x: Tensor,
    pieces: Tensor, out: Tensor,
) -> list[Launch]:  # fmt: skip
    """The hubs' rows of matrix @ x. `pieces` is scratch, a row for each piece."""
    return [
        bind_row_sums(0, None, hubs.starts, hubs.stops, columns, values, x, pieces),
        bind_hub_totals(hubs, order, pieces, out),
    ]
