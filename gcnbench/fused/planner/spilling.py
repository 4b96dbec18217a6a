"""Which arrays go to disk so that a plan fits its memory, and how each pass then reaches them."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from operator import attrgetter

import numpy as np

from gcnbench.base.arrays import PAGE
from gcnbench.fused.kernels.cpu.steps.tiles import TILE
from gcnbench.fused.planner.held import Held
from gcnbench.fused.planner.placement import in_pages
from gcnbench.fused.planner.plan import Plan
from gcnbench.fused.planner.program import Pass, Program, Step, Traffic
from gcnbench.fused.planner.symbols import Array, Symbol, arrays_in

WINDOW_SHARE, WINDOW_BYTES = 1 / 32, (2**20, 2**25)  # of the memory; the least and the most
FEWEST_CHUNKS = 8  # the disk's first and last overlap with nothing
TRIES = 6


def spilled(plan: Plan, room: int) -> Plan:
    """It keeps in memory what `room` bytes allow, the arrays that save most traffic first."""
    programs = [plan.program, *([plan.evaluation] if plan.epoch else [])]
    window = int(np.clip(WINDOW_SHARE * room, *WINDOW_BYTES))
    lives = [_lives(program) for program in programs]
    arrays = list(dict.fromkeys(array for own in lives for array in own))

    def keeping(kept: Collection[Array]) -> Plan:
        for array in arrays:
            array.on_disk = array not in kept
        set_up, first, *later = (
            _with_traffic(p, plan.held, window) for p in (plan.set_up, *programs)
        )
        epoch = first if later else None
        return replace(plan, set_up=set_up, epoch=epoch, evaluation=[first, *later][-1])

    least = keeping(())
    # An evaluation that cannot fit need not slow the training, which may never ask for one.
    evaluates = plan.held.sizes.evaluated and least.peak_bytes <= room
    peak = attrgetter("peak_bytes" if evaluates else "training_bytes")
    spare = room - peak(least)
    copies = [_copies(program) for program in (least.program, least.evaluation)]
    for _ in range(TRIES if spare > 0 else 0):
        found = keeping(_kept(arrays, lives, copies, spare))
        if (excess := peak(found) - room) <= 0:
            return found
        spare -= max(excess, spare // TRIES)  # buffers are not shared as well as bytes would be
    return keeping(())


def _lives(program: Program) -> dict[Array, range]:
    """The passes during which each array that may spill would take memory, the worthiest first."""
    found = {life.array: range(life.first[0], life.last[0] + 1) for life in program.lives}
    found |= {
        array: range(len(program.items)) for array in program.arrays() if array.life == "held"
    }
    uses = Counter(array for item in program.items for array in _named(item.steps))
    arrays = (a for a in found if a.may_spill and not a.row_bytes * TILE % PAGE)
    return {a: found[a] for a in sorted(arrays, key=lambda a: len(found[a]) / uses[a])}


def _copies(program: Program) -> list[Collection[Array]]:
    return [item.traffic.loaded if item.traffic else () for item in program.items]


def _kept(
    arrays: list[Array],
    lives: list[dict[Array, range]],
    copies: list[list[Collection[Array]]],
    spare: int,
) -> set[Array]:
    """An array that is kept needs no copy in the passes that gather it."""
    kept, free = set(), []
    for loads in copies[: len(lives)]:
        loaded = np.array([sum(array.nbytes for array in own) for own in loads])
        free.append(spare + loaded.max() - loaded)
    for array in arrays:
        takes = [
            (left, [k for k in life.get(array, ()) if array not in loads[k]])
            for left, life, loads in zip(free, lives, copies, strict=False)
        ]
        if all((left[passes] >= array.nbytes).all() for left, passes in takes):
            kept.add(array)
            for left, passes in takes:
                left[passes] -= array.nbytes
    return kept


def _named(steps: list[Step]) -> dict[Array, int]:
    """Each array with the last row at which a step names it."""
    found: dict[Array, int] = {}
    for step in steps:
        for array in arrays_in(step.arguments):
            found[array] = max(min(step.rows.stop, array.shape[0]), found.get(array, 0))
    return found


def _with_traffic(program: Program, held: Held, window: int) -> Program:
    filled: set[Array] = set()

    def traffic(item: Pass) -> Traffic | None:
        named = {array: rows for array, rows in _named(item.steps).items() if array.on_disk}
        gathered = {array for step in item.steps for array in arrays_in(step.gathers)}
        new = {array for array in named if array.life == "table"} - filled
        filled.update(new)
        new.update(array for step in item.steps for array in arrays_in(step.replaces))
        loaded = {
            a: _bytes(f"copy of {a.name}", in_pages(a.nbytes)) for a in named if a in gathered
        }
        read = {a: rows for a, rows in named.items() if a not in gathered and a not in new}
        written = {a: rows for a, rows in named.items() if a in new}
        row_bytes, size = sum(array.row_bytes for array in read | written), item.rows
        if row_bytes:
            size = max(min(window // row_bytes, item.rows // FEWEST_CHUNKS) // TILE, 1) * TILE

        def schedule(rows: range) -> Symbol:
            """A pass over the rows of a weight has its own, and only gathers."""
            return held.schedule_to(rows.stop, rows.start) if row_bytes else item.schedule

        windows = _bytes("windows", 2, (size + TILE) * row_bytes)  # steps may read a few more rows
        chunks = range(0, item.rows, size), schedule
        return Traffic(loaded, read, written, windows, size + TILE, *chunks) if named else None

    parts = {
        name: [
            own._replace(traffic=traffic(own)) if isinstance(own, Pass) else own for own in items
        ]
        for name, items in program.parts.items()
    }
    return Program(parts, program.results)


def _bytes(name: str, *shape: int) -> Array:
    return Array(name, shape, np.uint8, "table")
