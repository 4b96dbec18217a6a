"""`python -m bench.release`: its turns, its verdicts, and a run on two checkouts."""

import subprocess
import sys

import pytest

from bench.release import WORKLOADS, judge, race
from tests.helpers import MIB, ROOT, made_up

BEFORE = made_up(seconds=1, peak=100 * MIB, setup_seconds=1)


@pytest.mark.parametrize(
    ("now", "missed"),
    [
        ({"seconds": 1.09, "peak": 102.9 * MIB}, []),
        ({"seconds": 1.11}, ["time"]),
        ({"peak": 103.1 * MIB}, ["peak"]),
        ({"setup_seconds": 3.1}, ["set-up"]),
        ({"status": "crashed"}, ["now"]),
    ],
)
def test_verdicts(now, missed):
    card = judge(WORKLOADS["10M"], [BEFORE], [made_up(**{"seconds": 1, "setup_seconds": 1} | now)])
    assert [row[0].rpartition(" ")[2] for row in card.rows if row[-1] == "MISSED"] == missed


@pytest.mark.parametrize(
    ("seconds", "order"), [([1, 1], "abba"), ([2, 2, 1], "abbaab"), ([2] * 99, "abba" * 5)]
)
def test_the_order_alternates_and_a_miss_gets_eight_more_turns_at_most(seconds, order):
    calls, times = [], iter(seconds)

    def before(_):
        calls.append("a")
        return BEFORE

    def now(_):
        calls.append("b")
        return made_up(seconds=next(times))

    race(WORKLOADS["1M"], (before, now), 2)
    assert "".join(calls) == order


@pytest.mark.slow
def test_a_checkout_is_set_against_itself(tmp_path):
    words = f"--against={ROOT}", "--only=1k", "--turns=1", f"--out={tmp_path}"
    subprocess.run([sys.executable, "-m", "bench.release", *words], cwd=ROOT, check=False)
    page = (tmp_path / "README.md").read_text()
    assert "1k edges: time" in page and "| Numba two-layer | Numba two-layer |" in page
