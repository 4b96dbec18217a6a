"""Reasons not to trust a number, each with its remedy."""

import math
import statistics
from collections.abc import Callable, Iterator
from itertools import combinations

from gcnbench.results.analysis.intervals import percentile
from gcnbench.results.analysis.points import Point, grouped
from gcnbench.results.record import Result

UNSTABLE = 0.25  # the quartiles' distance, or the repeats' range, over the median
DRIFT = 1.25  # between the first and the last third of the epochs
FEWEST_EPOCHS = 9
# Rounding grows from epoch to epoch, so only the first ones are held to agree.
COMPARED_LOSSES, LOSS_TOLERANCE, BFLOAT16_TOLERANCE = 5, 2e-3, 3e-2
INITIAL_SHARE = 0.05  # of the tolerance in float32, since no rounding has grown yet

REMEDIES = {
    "mixed software": "rows that were measured with different versions are kept apart. To measure "
    "the stored cases again, add redo=true to the sweep's command, with the same out",
    "losses differ": "engines disagree on the losses of the same case, so one of them does other "
    "work. Replay it with save_arrays=true before comparing their times",
    "disturbed": "other work competed for the cores. Rerun on an idle machine, or lower threads",
    "unstable": "the times scatter widely. Use repeats=5, and more train.epochs",
    "drifting": "the last epochs differ in speed from the first. Raise train.warmup, and check "
    "for thermal throttling",
}


def diagnose(points: list[Point]) -> list[list[str]]:
    """For each point, the keys of REMEDIES that apply."""
    disagreeing = {id(point) for point in _disagreeing(points)}
    tests: dict[str, Callable[[Point], bool]] = {
        "mixed software": lambda point: bool(point.software),
        "losses differ": lambda point: id(point) in disagreeing,
        "disturbed": lambda point: any(result.disturbed for result in point.ok),
        "unstable": _unstable,
        "drifting": lambda point: 2 * sum(map(_drifts, point.ok)) > len(point.ok),
    }
    return [[name for name, applies in tests.items() if applies(point)] for point in points]


def _unstable(point: Point) -> bool:
    if len(medians := point.medians) > 1:
        return max(medians) - min(medians) > UNSTABLE * statistics.median(medians)
    epochs = sorted(point.ok[0].epoch_seconds or []) if point.ok else []
    if len(epochs) < 3:
        return False
    return percentile(epochs, 0.75) - percentile(epochs, 0.25) > UNSTABLE * percentile(epochs, 0.5)


def _drifts(result: Result) -> bool:
    epochs = result.epoch_seconds or []
    if len(epochs) < FEWEST_EPOCHS:
        return False
    third = len(epochs) // 3
    early, late = statistics.median(epochs[:third]), statistics.median(epochs[-third:])
    return max(early, late) > DRIFT * min(early, late)


def _disagreeing(points: list[Point]) -> Iterator[Point]:
    for group in grouped((p for p in points if p.ok), lambda point: point.workload).values():
        for a, b in combinations(group, 2):
            if a.same_problem(b) and not _losses_agree(a.ok[0], b.ok[0]):
                yield from (a, b)


def _losses_agree(a: Result, b: Result) -> bool:
    exact = a.precision == "float32"
    tolerance = LOSS_TOLERANCE if exact else BFLOAT16_TOLERANCE
    losses = zip(_without_dropout(a), _without_dropout(b), strict=False)
    pairs = [(x or 0, y or 0, tolerance) for x, y in losses]
    if a.initial_loss is not None and b.initial_loss is not None:
        pairs.append((a.initial_loss, b.initial_loss, tolerance * (INITIAL_SHARE if exact else 1)))
    return all(math.isclose(x, y, rel_tol=share, abs_tol=1e-5) for x, y, share in pairs)


def _without_dropout(result: Result) -> list[float | None]:
    """Each engine draws its own masks, so with dropout no epoch's loss is comparable."""
    drops = result.stochastic
    if drops is None:
        drops = result.config.get("model", {}).get("dropout")
    return [] if drops else (result.losses or [])[:COMPARED_LOSSES]
