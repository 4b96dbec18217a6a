"""Two sets of results, case by case."""

import math
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from gcnbench.base.errors import UsageError
from gcnbench.results.analysis.disk import same_room
from gcnbench.results.analysis.points import Point, grouped, make_points
from gcnbench.results.analysis.verdict import MOST_REPEATS, Change, judge
from gcnbench.results.identity import definition, essentials, graph_content, hashable
from gcnbench.results.record import Result

SEVERAL_VERSIONS = (
    "holds cases that were measured with several versions of the software. Only the latest is "
    "compared; redo=true measures stored cases again."
)
REGRESSED, UNDECIDED = 1, 3  # exit statuses; 2 is a wrong call
OTHER_CONTENT = (
    "graphs of the same size differ in content, so their cases are not paired; run both sweeps on "
    "the same graph"
)
OTHER_ROOM = (
    "cases that used the disk ran under other limits, so they are not paired; give both sweeps the "
    "same limits.memory and limits.disk"
)


@dataclass
class Comparison:
    changes: list[Change]
    only_old: list[Point]
    only_new: list[Point]
    warnings: list[str]

    @property
    def missing(self) -> list[Point]:
        """The cases that the new side lacks. An old side's earlier versions are none of them."""
        return [point for point in self.only_old if point.latest]

    def exit_status(self, strict: bool) -> int:
        if any(change.regressions for change in self.changes):
            return REGRESSED
        undecided = self.missing or any(change.finding.undecided for change in self.changes)
        return UNDECIDED if strict and undecided else 0


def how_to_decide(changes: list[Change]) -> list[str]:
    """Warnings of the cases whose times are too noisy to rule a regression in or out."""
    needed = [change.finding.repeats for change in changes if change.finding.rule == "scatter"]
    lines = []
    if known := [repeats for repeats in needed if repeats]:
        lines.append(
            f"{len(known)} inconclusive case(s) should be decided by repeats={max(known)}. With "
            "the same out=, a sweep runs only the repeats that it lacks."
        )
    if hopeless := needed.count(None):
        lines.append(
            f"{hopeless} inconclusive case(s) would need over {MOST_REPEATS} repeats: the ratio is "
            "too near the threshold for its scatter."
        )
    if crowded := sum(change.finding.rule == "disturbed" for change in changes):
        lines.append(
            f"{crowded} case(s) are inconclusive, since other work slowed every repeat of a side. "
            "Measure it again on an idle machine, or let both sides take turns and use --by."
        )
    return lines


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
        lambda point: essentials(point.first),
    )
    for key in keys:
        news = grouped(right, key)
        alike = [(a, b) for a in left for b in news.get(key(a), [])]
        pairs = [pair for pair in alike if _comparable(*pair)]
        partners = Counter(id(point) for pair in pairs for point in pair)
        pairs = [(a, b) for a, b in pairs if partners[id(a)] == 1 == partners[id(b)]]
        changes += [judge(a, b, threshold) for a, b in pairs]
        paired = {id(point) for pair in pairs for point in pair}
        left, right = ([p for p in side if id(p) not in paired] for side in (left, right))
    rewired = any(_rewired(a, b) for a in left if graph_content(a.first) for b in right)
    cramped = any(not _comparable(a, b) for a, b in alike if not {id(a), id(b)} & paired)
    causes = [OTHER_CONTENT] * rewired + [OTHER_ROOM] * cramped
    if not changes:
        remedy = causes[0] if causes else "run the same sweep, with the same threads, for each"
        raise UsageError(f"no case is in both; {remedy}")
    warnings = [f"Some {cause}." for cause in causes] + how_to_decide(changes)
    for name, side, unpaired in ("OLD", before, left), ("NEW", after, right):
        if earlier := [point for point in side if not point.latest]:
            unpaired += earlier
            warnings.append(f"{name} {SEVERAL_VERSIONS}")
    return Comparison(changes, left, right, warnings)


def _comparable(old: Point, new: Point) -> bool:
    """Under the same limits, a case that has come to need the disk is a change to be judged."""
    return not (old.disk or new.disk) or same_room(old.first, new.first)


def _rewired(old: Point, new: Point) -> bool:
    a, b = old.first, new.first
    alike = (a.engine, a.graph, a.nodes, a.edges) == (b.engine, b.graph, b.nodes, b.edges)
    return alike and graph_content(a) != graph_content(b)
