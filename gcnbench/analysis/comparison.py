"""Two sets of results, case by case."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from gcnbench.analysis.intervals import Estimate, ratio
from gcnbench.analysis.points import Point, case_settings, grouped, make_points
from gcnbench.errors import UsageError
from gcnbench.result import Result

# How a case is measured, or with which installation: changing these is what a comparison is for.
INCIDENTAL = (
    "engine.python", "engine.target", "engine.env.", "limits.", "train.epochs", "train.warmup",
    "train.seconds", "train.parts",
)  # fmt: skip
LEAST_REPEATS = 3
MEMORY_NOISE = 8 * 2**20  # the allocator alone moves a peak by this much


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


def compare(old: list[Result], new: list[Result], threshold: float) -> Comparison:
    """A regression is a case that no longer finishes, or a clear rise by more than `threshold`."""
    left, right, changes = make_points(old), make_points(new), []
    keys: tuple[Callable[[Point], Hashable], ...] = lambda point: point.first.case_id, _essentials
    for key in keys:
        olds, news = grouped(left, key), grouped(right, key)
        paired = {k for k in olds if len(olds[k]) == 1 == len(news.get(k, []))}
        changes += [_change(olds[k][0], news[k][0], threshold) for k in olds if k in paired]
        left = [point for point in left if key(point) not in paired]
        right = [point for point in right if key(point) not in paired]
    if not changes:
        raise UsageError("no case is in both; run the same sweep, with the same threads, for each")
    return Comparison(changes, left, right)


def _essentials(point: Point) -> Hashable:
    first = point.first
    settings = case_settings(first.config).items()
    essential = sorted((key, repr(v)) for key, v in settings if not key.startswith(INCIDENTAL))
    return first.engine, first.device, first.nodes, first.edges, *essential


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
