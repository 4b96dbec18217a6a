"""One side's time over another's, from repeats that other work may have slowed."""

import math
from typing import NamedTuple

from gcnbench.results.analysis.intervals import Estimate, geometric_mean, pooled_ratio

CONFIDENCE = 0.99  # a gate judges many cases, so 95% would not do
OF_EACH = 0.995  # stricter, since the narrowest of several intervals is taken
# Times the slower side's best repeat. Both sides get one bound, so neither is favoured.
SWAMPED, CLOSE = 3, 1.1
# Of both sides together, and of each side. Fewer repeats may lie close by luck.
FEWEST_KEPT, LEAST_CLOSE_SHARE = 4, 0.4

Repeats = dict[int, float]  # seconds, by the number of the repeat


class TimeRatio(NamedTuple):
    estimate: Estimate
    rule: str


def time_ratio(old: Repeats, new: Repeats, in_turns: bool) -> TimeRatio:
    """New over old, with the narrowest interval that the repeats give. Each side has two or more.

    `in_turns`: repeat k of one side ran next to repeat k of the other.
    """
    old, new = _within(SWAMPED, old, new) or (old, new)
    found = [TimeRatio(_unpaired(old, new), "interval")]
    pairs = [new[repeat] / old[repeat] for repeat in new if repeat in old]
    if in_turns and len(pairs) > 1:
        found.append(TimeRatio(geometric_mean(pairs, OF_EACH), "paired interval"))
    close = _within(CLOSE, old, new)
    if close and min(len(close[0]) / len(old), len(close[1]) / len(new)) >= LEAST_CLOSE_SHARE:
        found.append(TimeRatio(_unpaired(*close), "quickest repeats"))
    return min(
        found, key=lambda one: (one.estimate.high or math.inf) / (one.estimate.low or 1e-300)
    )


def _within(factor: float, old: Repeats, new: Repeats) -> tuple[Repeats, Repeats] | None:
    bound = factor * max(min(old.values()), min(new.values()))
    old, new = ({k: time for k, time in side.items() if time <= bound} for side in (old, new))
    return (old, new) if len(old) + len(new) >= FEWEST_KEPT else None


def _unpaired(old: Repeats, new: Repeats) -> Estimate:
    return pooled_ratio([*new.values()], [*old.values()], OF_EACH)
