"""How many times faster each point is than a baseline engine, or than the fastest other one."""

import statistics
from collections import Counter
from functools import partial
from typing import NamedTuple

from gcnbench.results.analysis.intervals import Estimate, ratio
from gcnbench.results.analysis.points import Point, grouped
from gcnbench.results.analysis.software import agree

USUAL_BASELINES = ("torch_tuned", "torch")
OUR_ENGINE = "fused"


class Speedup(NamedTuple):
    point: Point
    factor: Estimate
    base: Point

    @property
    def base_name(self) -> str:
        return "compiled " * self.base.first.compiled + self.base.first.engine


def choose_baseline(points: list[Point], named: str | None = None) -> str | None:
    """The engine that is named, or that the sweep named, or a usual one; if it has results."""
    engines = {point.first.engine for point in points if point.medians}
    stored = (str(point.first.config.get("report", {}).get("baseline")) for point in points)
    return next((name for name in (named, *stored, *USUAL_BASELINES) if name in engines), None)


def over_baseline(points: list[Point], baseline: str) -> list[Speedup]:
    """All over the baseline as it runs uncompiled, unless it was only ever timed compiled."""
    found = []
    compiled = all(p.first.compiled for p in points if p.medians and p.first.engine == baseline)
    for group in _workloads(points):
        bases = [p for p in group if (p.first.engine, p.first.compiled) == (baseline, compiled)]
        for point in group:
            usable = filter(point.same_problem, bases)
            base = min(usable, key=partial(_mismatch, point), default=point)
            if base is not point:
                found.append(_over(base, point))
    return found


def _mismatch(point: Point, base: Point) -> tuple[bool, ...]:
    """The best base ran on the CPU, with the point's libraries, and last."""
    same_libraries = agree(*(p.first.machine.get("libraries", {}) for p in (point, base)))
    return base.first.device != "cpu", not same_libraries, not base.latest


def over_fastest_other(points: list[Point]) -> list[Speedup]:
    """Of one engine over the fastest other on the same device: ours, or else the usual winner."""
    groups = _workloads(points)
    engine = OUR_ENGINE
    if groups and not any(point.first.engine == engine for group in groups for point in group):
        wins = Counter(min(group, key=_seconds).first.engine for group in groups)
        ((engine, _),) = wins.most_common(1)
    return _over_fastest_other(groups, engine)


def leads(points: list[Point]) -> list[Speedup]:
    """Those of the engine that is the fastest most often, each in its best variant."""

    def best(engine: str) -> list[Speedup]:
        found = _over_fastest_other(groups, engine)
        cases = grouped(found, lambda item: (item.point.workload, item.point.first.device))
        return [max(own, key=lambda item: item.factor.value) for own in cases.values()]

    def merit(found: list[Speedup]) -> tuple[int, float]:
        return sum(item.factor.value >= 1 for item in found), mean_factor(found)

    groups, engines = _workloads(points), dict.fromkeys(point.first.engine for point in points)
    return max(filter(None, map(best, engines)), key=merit, default=[])


def adds_to(found: list[Speedup], known: list[Speedup]) -> bool:
    """Whether it has a ratio that is not among the `known` ones."""
    pairs = {frozenset((id(item.point), id(item.base))) for item in known}
    return any(frozenset((id(item.point), id(item.base))) not in pairs for item in found)


def mean_factor(found: list[Speedup]) -> float:
    return statistics.geometric_mean(item.factor.value for item in found)


def _over_fastest_other(groups: list[list[Point]], engine: str) -> list[Speedup]:
    found = []
    for group in groups:
        others = [point for point in group if point.first.engine != engine]
        for point in (point for point in group if point.first.engine == engine):
            same_device = (other for other in others if other.first.device == point.first.device)
            if rivals := list(filter(point.same_problem, same_device)):
                found.append(_over(min(rivals, key=_seconds), point))
    return found


def _workloads(points: list[Point]) -> list[list[Point]]:
    timed = (point for point in points if point.medians)
    return list(grouped(timed, lambda point: point.workload).values())


def _seconds(point: Point) -> float:
    return statistics.geometric_mean(point.medians)


def _over(base: Point, point: Point) -> Speedup:
    return Speedup(point, ratio(base.medians, point.medians), base)
