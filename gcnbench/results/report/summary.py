"""The sentences that open a sweep's report: which engine won, and where memory ran out."""

from collections import Counter

from gcnbench.base.units import format_bytes, format_seconds
from gcnbench.results.analysis.points import Point, apart, grouped, in_inference
from gcnbench.results.analysis.scaling import ending
from gcnbench.results.analysis.speedup import Speedup, leads, mean_factor
from gcnbench.results.report.wording import (
    NAMED_IN_WARNINGS,
    describe,
    disk_note,
    format_factor,
    generated_note,
    rows_note,
    warning,
)


def summary(points: list[Point]) -> str:
    groups = apart((point for point in points if point.seconds), lambda point: point)
    speed = [f"In {name}, " * bool(name) + _speed(own) for name, own in groups.items()]
    # The doubts stand next to the figures, since a page may cut the end off.
    doubts = [warning(points), generated_note([point.first for point in points])]
    parts = (
        [*speed, *doubts, rows_note(points), disk_note(points)] if speed else ["no case finished."]
    )
    return " ".join(filter(None, [*parts, _memory(points), _refused(points), _rest(points)]))


def _speed(points: list[Point]) -> str:
    found, inference = leads(points), in_inference(points)
    one, several = ("a forward pass", "forward passes") if inference else ("an epoch", "epochs")
    if not found:  # one engine, or none that shares a case and a device with another
        ends = [pick(points, key=_seconds) for pick in (min, max)]
        first, last = (f"{format_seconds(_seconds(p))} for {describe(p)}" for p in ends)
        if len(points) == 1:
            return f"{one} took {first}."
        return f"{several} took from {first}, to {last}."
    engine, won = found[0].point.first.engine, sum(item.factor.value >= 1 for item in found)
    rivals = {item.base_name for item in found}
    rival = "the fastest other engine"
    if len(rivals) == 1:
        several_others = len({point.first.engine for point in points}) > 2
        rival = rivals.pop() + f", {rival}" * several_others
    lead = f"{format_factor(mean_factor(found))} as fast as {rival}"
    if len(found) == 1:
        epoch = format_seconds(_seconds(found[0].point))
        return f"{engine} was the fastest, at {epoch} {one}, and {lead}."
    cases = "cases of inference" if inference else "cases"
    share = "all" if won == len(found) else f"{won} of"
    return (
        f"{engine} was the fastest in {share} {len(found)} {cases} that it shared with another "
        f"engine, and in the geometric mean {lead} ({_range(found)})."
    )


def _range(found: list[Speedup]) -> str:
    low, high = (format_factor(pick(item.factor.value for item in found)) for pick in (min, max))
    return f"{low} in each" if low == high else f"from {low} to {high}"


def _seconds(point: Point) -> float:
    return point.seconds.value if point.seconds else 0


def _memory(points: list[Point]) -> str:
    if ran_out := _smallest(points, "oom"):
        return f"Memory first ran out for {'; for '.join(ran_out)}."
    peaks = [(point.memory.value, describe(point)) for point in points if point.memory]
    if not peaks:
        return ""
    peak, case = max(peaks)
    never = "The" if _smallest(points, "refused") else "Memory never ran out, and the"
    return f"{never} highest peak was {format_bytes(peak)}, for {case}."


def _refused(points: list[Point]) -> str:
    cases = _smallest(points, "refused")
    return f"Refused without a run, as too large to fit: {'; '.join(cases)}." * bool(cases)


def _smallest(points: list[Point], end: str) -> list[str]:
    """Each engine's first case that ended so. `points` are in order of size."""
    engines = grouped((p for p in points if ending(p) == end), lambda point: point.first.engine)
    cases = []
    for first, *_ in list(engines.values())[:NAMED_IN_WARNINGS]:
        failure = first.failure or first.first
        limit = format_bytes(
            failure.limit_bytes if end == "refused" else failure.device_limit_bytes
        )
        aside = (
            "while its graph was made" if failure.phase == "graph" else limit and f"limit {limit}"
        )
        cases.append(describe(first) + f" ({aside})" * bool(aside))
    if more := len(engines) - len(cases):
        cases.append(f"{more} more")
    return cases


def _rest(points: list[Point]) -> str:
    others = Counter(p.status for p in points if p.status not in ("ok", "oom", "skipped"))
    counts = ", ".join(f"{count} {status}" for status, count in others.items())
    return f"Other cases ended early: {counts}." * bool(others)
