"""The targets, and whether the results meet them."""

import math
from collections import Counter

import numpy as np

from bench.gpu.cases import Outcomes
from bench.gpu.suite import Record
from bench.gpu.workloads import FUSED, PAPERS_CARD, TUNED
from bench.targets import Scorecard
from gcnbench.base.units import format_bytes, format_seconds
from gcnbench.results.record import Result

SPEEDUP, LOSS_TOLERANCE = 2, 2e-3
RACES = ("1M", "10M", "100M", "skewed")  # those with targets for speed and memory
COLUMNS = ["Workload", "Engine", "Status", "Epoch", "Set-up", "Allocated", "Reserved", "Ran as"]


def row(name: str, result: Result) -> list[str]:
    peaks = map(format_bytes, (result.peak_gpu_bytes, result.reserved_gpu_bytes))
    times = map(format_seconds, (result.epoch_median_seconds, result.setup_seconds))
    return [name, result.engine, result.status, *times, *peaks, result.implementation or ""]


def ratio(above: float | None, below: float | None) -> float:
    """NaN, which meets no target, where either was not measured."""
    return above / below if above and below else math.nan


def judge_outcomes(card: Scorecard, outcomes: Outcomes) -> None:
    """What holds on any device."""
    for name, results in outcomes.items():
        fused, tuned = results[FUSED.name], results.get(TUNED.name)
        wanted = "oom" if name == "too-large" else "ok"
        card.add(f"{name}: fused", fused.status, wanted, fused.status == wanted)
        if tuned and name != "12GiB":
            card.add(f"{name}: torch_tuned", tuned.status, "ok", tuned.status == "ok")
        if tuned and name not in ("12GiB", "features"):  # dropout's masks differ
            pairs = list(zip(fused.losses or [], tuned.losses or [], strict=False))[:5]
            gap = np.max([abs(ratio(*pair) - 1) for pair in pairs] or math.nan)
            target = f"at most {LOSS_TOLERANCE:.1%}"
            card.add(
                f"{name}: gap in the first losses", f"{gap:.4%}", target, gap <= LOSS_TOLERANCE
            )


def judge_device(card: Scorecard, outcomes: Outcomes) -> None:
    """What only a GPU can show."""
    for name, results in outcomes.items():
        fused, tuned = results[FUSED.name], results.get(TUNED.name)
        if name in ("too-large", "12GiB"):
            starved = tuned or fused
            seen = starved.status == "oom" and "CUDA out of memory" in (starved.error or "")
            card.add(f"{name}: CUDA refuses {starved.engine}", starved.status, "oom", seen)
        if name == "12GiB":
            limit = fused.gpu_limit_bytes
            card.add(f"{name}: the limit", format_bytes(limit), "12 GiB", limit == PAPERS_CARD)
        if name != "too-large":
            used = ratio(fused.peak_gpu_bytes, fused.reserved_gpu_bytes)
            held = ratio(fused.reserved_gpu_bytes, fused.gpu_limit_bytes)
            what = f"{name}: allocated over reserved, reserved over the limit"
            card.add(what, f"{used:.2f}, {held:.2f}", "at most 1", used <= 1 and held <= 1)
        if tuned and name in RACES:
            peers = [one for one in results.values() if one is not fused and one.status == "ok"]
            fastest = min(peers or [tuned], key=lambda one: one.epoch_median_seconds or 0)
            speedup = ratio(fastest.epoch_median_seconds, fused.epoch_median_seconds)
            what = f"{name}: speed over the fastest peer's"
            card.at_least(what, speedup, SPEEDUP, f" ({fastest.engine})")
            for kind, field in ("allocated", "peak_gpu_bytes"), ("reserved", "reserved_gpu_bytes"):
                least = min((getattr(one, field) for one in peers), default=None)
                share = ratio(getattr(fused, field), least)
                what = f"{name}: {kind} over the leanest peer's"
                card.add(what, f"{share:.2f}", "below 1", share < 1)


def judge_tests(card: Scorecard, record: Record) -> None:
    counts = Counter(record.outcomes.values())
    measured = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    met = "passed" in counts and counts.keys() <= {"passed", "skipped"}
    card.add("The tests", measured or "none ran", "all pass", met)
