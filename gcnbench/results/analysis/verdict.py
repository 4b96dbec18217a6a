"""Whether one case became slower, faster or larger. docs/comparing.md gives each rule."""

from dataclasses import dataclass, field
from math import log
from operator import attrgetter
from typing import NamedTuple

from gcnbench.results.analysis.intervals import Estimate, ratio
from gcnbench.results.analysis.points import Point
from gcnbench.results.analysis.time_ratio import CONFIDENCE, Repeats, time_ratio
from gcnbench.results.record import FAILURES, Result

MEMORY_NOISE = 8 * 2**20  # the allocator alone moves a peak by this much
SENSITIVITY = 2  # an epoch may feel a change of the machine as this power of the yardstick's
ONE_REPEAT = 1.8  # 99% of the pairs of undisturbed repeats in reports/ differ by a lesser factor
TIME_SLICE = 0.001  # seconds; a shorter epoch can run between two turns of other work
USUAL_REPEATS, MOST_REPEATS = 5, 100
NO_SLOWER = "no slower"  # the rule of an interval that rules out a regression, but shows no more


class Finding(NamedTuple):
    verdict: str  # docs/comparing.md lists them
    rule: str  # what decided it
    repeats: int | None = None  # that would decide it, if it is inconclusive and any would

    @property
    def undecided(self) -> bool:
        """Whether there may be a regression that was not shown."""
        return self.verdict == "inconclusive" and self.rule != NO_SLOWER


@dataclass
class Change:
    old: Point
    new: Point
    finding: Finding
    time: Estimate | None = None  # new over old, as are the next two
    memory: Estimate | None = None
    yardstick: Estimate | None = None  # the one that changed more clearly
    regressions: list[str] = field(default_factory=list)


def judge(old: Point, new: Point, threshold: float, in_turns: bool = False) -> Change:
    """`in_turns`: repeat k of one side ran next to repeat k of the other, on the same machine."""
    change = Change(old, new, _by_status(old, new))
    if old.seconds and new.seconds:
        yardsticks = [] if in_turns else _yardsticks(old, new)
        changes = [*map(_clear_change, yardsticks)]
        change.yardstick = max(yardsticks, key=lambda y: abs(log(_clear_change(y))), default=None)
        change.time, finding = _Times(old, new, 1 + threshold, in_turns, changes).judged()
        if new.status == "ok":
            change.finding = finding
    if change.finding.verdict == "stopped":
        change.regressions.append(f"now {new.status}")
    if change.finding.verdict == "slower":
        change.regressions.append("slower")
    if old.memory and new.memory and min(old.peaks + new.peaks) > 0:
        change.memory = ratio(new.peaks, old.peaks, CONFIDENCE)
        clear = new.memory.value - old.memory.value > MEMORY_NOISE and (change.memory.low or 2) > 1
        if clear and change.memory.value > 1 + threshold:
            if not change.regressions:
                change.finding = Finding("more_memory", "peak")
            change.regressions.append("more memory")
    return change


def _by_status(old: Point, new: Point) -> Finding:
    if old.status == "ok" != new.status:
        return Finding("stopped", "status")
    if new.status in FAILURES:
        return Finding("inconclusive", "failed")
    return Finding("recovered" if new.status == "ok" else "unfinished", "status")


def _yardsticks(old: Point, new: Point) -> list[Estimate]:
    """New over old, for each that both sides have."""
    if (old.first.threads, old.first.workers) != (new.first.threads, new.first.workers):
        return []
    found = []
    for read in map(attrgetter, ("yardstick_seconds", "arithmetic_yardstick_seconds")):
        before, after = ([*filter(None, map(read, side.ok))] for side in (old, new))
        if before and after:
            found.append(ratio(after, before, CONFIDENCE))
    return found


@dataclass
class _Times:
    old: Point
    new: Point
    allowed: float  # 1 + the threshold
    in_turns: bool
    machine: list[float]  # its clear change by each yardstick

    def judged(self) -> tuple[Estimate, Finding]:
        sides = self.old, self.new
        disturbed = any(result.disturbed for side in sides for result in side.ok)
        old, new = _quickest(*sides)
        if min(len(old), len(new)) < 2:
            value = min(new.values()) / min(old.values())
            if disturbed:
                return Estimate(value), Finding("inconclusive", "scatter", USUAL_REPEATS)
            assumed = Estimate(value, value / ONE_REPEAT, value * ONE_REPEAT)
            estimate, finding = self._finding(assumed, "one repeat")
            return estimate, finding._replace(repeats=USUAL_REPEATS if finding.undecided else None)
        estimate, finding = self._of(old, new)
        if not self.in_turns and (_crowded(self.old, old) or _crowded(self.new, new)):
            return Estimate(estimate.value), Finding("inconclusive", "disturbed")
        if finding.undecided:
            return estimate, finding._replace(repeats=self._deciding_repeats(old, new))
        if finding.verdict != "slower":  # a slowdown may spare a few epochs of each repeat
            medians, of_medians = self._of(*map(_medians, sides))
            if of_medians.verdict == "slower" and disturbed:
                return estimate, Finding("inconclusive", "scatter", 2 * len(new))
            if of_medians.verdict == "slower":
                return medians, Finding("slower", "median epochs")
        return estimate, finding

    def _of(self, old: Repeats, new: Repeats) -> tuple[Estimate, Finding]:
        return self._finding(*time_ratio(old, new, self.in_turns))

    def _finding(self, measured: Estimate, rule: str) -> tuple[Estimate, Finding]:
        """It is not known how much an epoch feels a change of the machine, so the interval spans
        the times as measured and with that change taken out."""
        value, low, high = measured
        assert low is not None and high is not None
        wide = value, low / max([1, *self.machine]) ** SENSITIVITY, high / min([1, *self.machine])
        finding = self._supported(*wide, rule)
        if finding.undecided and not self._supported(value, low, high, rule).undecided:
            finding = Finding("inconclusive", "machine")
        return Estimate(*wide), finding

    def _supported(self, value: float, low: float, high: float, rule: str) -> Finding:
        if value > self.allowed and low > 1:
            return Finding("slower", rule)
        if value < 1 / self.allowed and high < 1:
            return Finding("faster", rule)
        if high > self.allowed:
            return Finding("inconclusive", "scatter")
        if low < 1 / self.allowed:
            return Finding("inconclusive", NO_SLOWER)
        return Finding("same", rule)

    def _deciding_repeats(self, old: Repeats, new: Repeats) -> int | None:
        """The fewest that would decide, if the further ones came out like these."""
        count, step = min(len(old), len(new)), max(*old, *new) + 1
        for times in range(2, MOST_REPEATS // count + 1):
            more = (
                {repeat + k * step: time for k in range(times) for repeat, time in side.items()}
                for side in (old, new)
            )
            if not self._of(*more)[1].undecided:
                return times * count
        return None


def _crowded(side: Point, quickest: Repeats) -> bool:
    """Whether even its quickest epoch shared a core. The yardstick is too brief to feel that."""
    return all(result.disturbed for result in side.ok) and min(quickest.values()) > TIME_SLICE


def _clear_change(yardstick: Estimate) -> float:
    """The part of the yardstick's ratio that its own scatter cannot explain."""
    return min(max(1, yardstick.low or yardstick.value), yardstick.high or yardstick.value)


def _quickest(old: Point, new: Point) -> list[Repeats]:
    """Other work only ever slows an epoch, so a repeat's quickest says most about the program.
    More epochs would hold a quicker one, so both sides offer equally many."""
    sides = [
        {
            repeat: result.epoch_seconds or [result.epoch_median_seconds]
            for repeat, result in _numbered(side).items()
            if result.epoch_median_seconds
        }
        for side in (old, new)
    ]
    count = min(max(map(len, side.values())) for side in sides)
    return [{repeat: min(epochs[:count]) for repeat, epochs in side.items()} for side in sides]


def _medians(side: Point) -> Repeats:
    return {k: r.epoch_median_seconds for k, r in _numbered(side).items() if r.epoch_median_seconds}


def _numbered(side: Point) -> dict[int, Result]:
    """By repeat, unless the side pools several sweeps, whose numbers recur."""
    by_repeat = {result.repeat: result for result in side.ok}
    return by_repeat if len(by_repeat) == len(side.ok) else dict(enumerate(side.ok))
