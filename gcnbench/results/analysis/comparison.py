"""Two sets of results, case by case."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from gcnbench.errors import UsageError
from gcnbench.result import Result
from gcnbench.results.analysis.intervals import Estimate, ratio
from gcnbench.results.analysis.points import Point, grouped, make_points
from gcnbench.results.analysis.settings import definition, graph_content, hashable

# How a case is measured, or with which installation: changing these is what a comparison is for.
INCIDENTAL = (
    "engine.python", "engine.target", "engine.env.", "limits.", "train.epochs", "train.warmup",
    "train.seconds", "train.parts",
)  # fmt: skip
LEAST_REPEATS = 3
MEMORY_NOISE = 8 * 2**20  # the allocator alone moves a peak by this much
OTHER_CONTENT = (
    "graphs of the same size differ in content, so their cases are not paired; run both sweeps on "
    "the same graph"
)


@dataclass
class Change:
    old: Point
    new: Point
    time: Estimate | None = None  # new over old
    memory: Estimate | None = None
    regressions: list[str] = field(default_factory=list)


@dataclass
class Comparison:
    changes: list[Change]
    only_old: list[Point]
    only_new: list[Point]
    warnings: list[str]


def parse_threshold(text: str) -> float | None:
    """`15%` or `0.15`. None for a bare 15, which as a share would pass a 10x slowdown."""
    percent = text.endswith("%")
    try:
        share = float(text.removesuffix("%")) / (100 if percent else 1)
    except ValueError:
        return None
    return share if 0 <= share < (math.inf if percent else 1) else None


def compare(old: list[Result], new: list[Result], threshold: float) -> Comparison:
    """A regression is a case that no longer finishes, or a clear rise by more than `threshold`."""
    before, after = make_points(old), make_points(new)
    left, right = ([point for point in side if point.latest] for side in (before, after))
    changes = []
    keys: tuple[Callable[[Point], Hashable], ...] = (
        lambda point: (point.first.case_id, graph_content(point.first)),
        lambda point: hashable(definition(point.first)),
        _essentials,
    )
    for key in keys:
        olds, news = grouped(left, key), grouped(right, key)
        paired = {k for k in olds if len(olds[k]) == 1 == len(news.get(k, []))}
        changes += [_change(olds[k][0], news[k][0], threshold) for k in olds if k in paired]
        left = [point for point in left if key(point) not in paired]
        right = [point for point in right if key(point) not in paired]
    rewired = any(_rewired(a, b) for a in left if graph_content(a.first) for b in right)
    if not changes:
        remedy = OTHER_CONTENT if rewired else "run the same sweep, with the same threads, for each"
        raise UsageError(f"no case is in both; {remedy}")
    warnings = [f"Some {OTHER_CONTENT}."] * rewired
    for name, side, unpaired in ("OLD", before, left), ("NEW", after, right):
        if earlier := [point for point in side if not point.latest]:
            unpaired += earlier
            warnings.append(
                f"{name} holds cases that were measured with several versions of the software. "
                "Only the latest is compared; redo=true measures stored cases again."
            )
    return Comparison(changes, left, right, warnings)


def _essentials(point: Point) -> Hashable:
    settings = definition(point.first).items()
    return hashable({key: value for key, value in settings if not key.startswith(INCIDENTAL)})


def _rewired(old: Point, new: Point) -> bool:
    a, b = old.first, new.first
    alike = (a.engine, a.graph, a.nodes, a.edges) == (b.engine, b.graph, b.nodes, b.edges)
    return alike and graph_content(a) != graph_content(b)


def _slower_at_best(old: Point, new: Point, threshold: float) -> bool:
    """Other work on a machine only ever slows an epoch, so the quickest ones show the program
    even where the medians drown in noise. Two old repeats must agree: one may be luck."""

    def quickest(point: Point) -> list[float]:
        return sorted(min(result.epoch_seconds) for result in point.ok if result.epoch_seconds)

    before, after = quickest(old), quickest(new)
    enough = min(len(before), len(after)) >= LEAST_REPEATS
    return enough and after[0] > (1 + threshold) * before[1]


def _change(old: Point, new: Point, threshold: float) -> Change:
    change = Change(old, new)
    if old.status == "ok" != new.status:
        change.regressions.append(f"now {new.status}")
    if old.seconds and new.seconds:
        change.time = ratio(new.medians, old.medians)
        # Without repeats there is no interval; the epochs must then at least not overlap.
        apart = (new.seconds.low or 0) > (old.seconds.high or 0)
        clear = apart if change.time.low is None else change.time.low > 1
        if (clear and change.time.value > 1 + threshold) or _slower_at_best(old, new, threshold):
            change.regressions.append("slower")
    if old.memory and new.memory and min(old.peaks + new.peaks) > 0:
        change.memory = ratio(new.peaks, old.peaks)
        clear = new.memory.value - old.memory.value > MEMORY_NOISE and (change.memory.low or 2) > 1
        if clear and change.memory.value > 1 + threshold:
            change.regressions.append("more memory")
    return change
