"""How often `gcnbench compare` is wrong, and how often it finds a planted 30% slowdown.

Three sides take turns in one long sweep: two that are the same, and one that is slowed. Many
comparisons are then drawn from those repeats.
"""

import math
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import gcnbench
from bench.targets import UNTRACKED, Scorecard, arguments
from gcnbench.results.analysis.comparison import compare
from gcnbench.results.analysis.sides import compare_by
from gcnbench.results.analysis.verdict import Finding
from gcnbench.results.record import Result
from gcnbench.results.report.tables import Table

KEY, SIDES = "engine.env.BENCH_SIDE", ("first", "same", "slowed")
CASE = "engine=slowed", f"{KEY}={','.join(SIDES)}", "train.epochs=20", UNTRACKED
REPEATS, THRESHOLD, DRAWS = 5, 0.15, 1000
NEARBY = 2 * REPEATS  # the turns among which those of one sweep are drawn
FIRST_TURNS, SECONDS = 2 * NEARBY, 270
VERDICTS = "slower", "same", "faster", "inconclusive"

Turn = dict[str, Result]  # by side


def measure(overrides: list[str], out: Path) -> list[Turn]:
    """As many turns as `SECONDS` allow, going by how long the first ones took."""

    def sweep(repeats: int) -> list[Result]:
        words = *CASE, *overrides, f"repeats={repeats}", f"out={out}"
        return gcnbench.run(words, config_dirs=[Path(__file__).parent / "plugins"], quiet=True)

    start = time.monotonic()
    first = sweep(FIRST_TURNS)
    taken = max(time.monotonic() - start, sum(result.wall_seconds or 0 for result in first))
    return turns_of(sweep(max(FIRST_TURNS, int(FIRST_TURNS * SECONDS / taken))))


def turns_of(results: list[Result]) -> list[Turn]:
    turns: dict[int, Turn] = {}
    for result in results:
        turns.setdefault(result.repeat, {})[result.config["engine"]["env"]["BENCH_SIDE"]] = result
    return list(turns.values())


def _side(turns: list[Turn], name: str) -> list[Result]:
    return [replace(turn[name], repeat=repeat) for repeat, turn in enumerate(turns)]


def within(turns: list[Turn], new: str, rng: random.Random) -> Iterator[Finding]:
    for _ in range(DRAWS):
        start = rng.randrange(len(turns) - NEARBY + 1)
        chosen = [turns[start + k] for k in sorted(rng.sample(range(NEARBY), REPEATS))]
        results = _side(chosen, "first") + _side(chosen, new)
        yield compare_by(results, KEY, THRESHOLD).changes[0].finding


def between(turns: list[Turn], new: str, rng: random.Random) -> Iterator[Finding]:
    """Two stretches of consecutive turns, which do not overlap, stand for the two sweeps."""
    starts = range(len(turns) - REPEATS + 1)
    apart = [(a, b) for a in starts for b in starts if abs(a - b) >= REPEATS]
    for a, b in rng.sample(apart, min(DRAWS, len(apart))):
        sides = _side(turns[a : a + REPEATS], "first"), _side(turns[b : b + REPEATS], new)
        yield compare(*sides, THRESHOLD).changes[0].finding


def score(turns: list[Turn]) -> tuple[Scorecard, Table]:
    card, rows = Scorecard("comparison", "Wrong verdicts, and a planted slowdown"), []
    for name, draw in ("--by", within), ("Two sweeps", between):
        same, slowed = (
            Counter(finding.verdict for finding in draw(turns, side, random.Random(0)))
            for side in SIDES[1:]
        )
        total = same.total()
        for what, count, least, most in (
            ("false alarms", same["slower"], 0, 0.01),
            ("slowdowns called same or faster", slowed["same"] + slowed["faster"], 0, 0.01),
            ("slowdowns found", slowed["slower"], 0.9, math.inf),
        ):
            target = f"at least {least:.0%}" if least else f"under {most:.0%}"
            measured = f"{count / total:.1%} of {total:,}"
            card.add(f"{name}: {what}", measured, target, least <= count / total < most)
        for case, counts in ("identical", same), ("slowed", slowed):
            rows.append([f"{name}, {case}", *(str(counts[verdict]) for verdict in VERDICTS)])
    results = [result for turn in turns for result in turn.values()]
    note = (
        f"Each comparison has {REPEATS} repeats of {len(results[0].epoch_seconds or ())} epochs a "
        f"side, with threads={results[0].threads}. All are drawn from one sweep of {len(turns)} "
        f"repeats a side, in which {sum(bool(r.disturbed) for r in results)} of {len(results)} "
        f"runs were disturbed. They share repeats, and only {len(turns) // REPEATS} could be made "
        "without sharing. So the rates are those of this machine in these minutes, and a rare "
        "disturbance, or a drift over hours, may be missing from them."
    )
    return card, Table("Verdicts", ["Comparison", *VERDICTS], rows, note)


def main() -> int:
    parser = arguments("comparison", __doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as threads=1")
    options = parser.parse_args()
    card, verdicts = score(measure(options.overrides, options.out / "sweep"))
    return card.publish(options.out, verdicts)


if __name__ == "__main__":
    sys.exit(main())
