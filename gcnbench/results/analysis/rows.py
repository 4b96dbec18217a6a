"""Which rows count: each measurement once, and no failure that a longer try has replaced."""

import json
import math
from collections.abc import Hashable, Iterable

from gcnbench.results.record import Result

DECIMALS = 10  # what pandas keeps of a time when it saves a copy


def distinct(results: Iterable[Result]) -> list[Result]:
    """Without the rows that were read before, as from a copy of a folder."""
    found: dict[Hashable, Result] = {}
    for result in results:
        found.setdefault(_measurement(result), result)
    return list(found.values())


def _measurement(result: Result) -> Hashable:
    """The sweep's id is no part of it, since a copy may get one of its own."""
    seconds = round(result.epoch_median_seconds or 0, DECIMALS)
    outcome = result.status, result.finished, seconds, result.peak_cpu_bytes
    machine = json.dumps(result.machine, sort_keys=True, default=str)
    return result.case_id, result.repeat, outcome, machine, result.code_hash, result.implementation


def without_superseded(tries: list[Result]) -> list[Result]:
    """Of the rows of one case, those that no run with a higher `limits.seconds` has replaced."""

    def replaces(later: Result, failure: Result) -> bool:
        same_run = (later.sweep_id, later.repeat) == (failure.sweep_id, failure.repeat)
        longer = later.status != "skipped" and _time_limit(later) > _time_limit(failure)
        return longer and later.code == failure.code and (same_run or failure.status == "timeout")

    highest = max(map(_time_limit, tries))
    failures = (r for r in tries if r.status != "ok" and _time_limit(r) < highest)
    replaced = {id(r) for r in failures if any(replaces(later, r) for later in tries)}
    return [result for result in tries if id(result) not in replaced]


def _time_limit(result: Result) -> float:
    return result.time_limit or math.inf
