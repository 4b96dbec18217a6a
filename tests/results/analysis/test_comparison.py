"""`gcnbench compare`: what counts as a regression."""

from dataclasses import replace

import pytest

import gcnbench
from gcnbench.cli.main import main
from tests.helpers import MIB, made_up, store, sweep


def repeated(seconds, peak=100 * MIB, scatter=(0.98, 1, 1.02), **fields):
    return [
        made_up(seconds=seconds * f, peak=peak, repeat=n, **fields) for n, f in enumerate(scatter)
    ]


@pytest.mark.parametrize(
    ("new", "words", "status", "text"),
    [
        (repeated(1.05), "", 0, "1.05 (1.00 – 1.10)"),
        (repeated(1.05), "--threshold 2%", 1, "slower"),
        (repeated(1.3), "", 1, "1.30 (1.24 – 1.36)"),
        (repeated(1.3, scatter=(0.6, 1, 1.7)), "", 0, "Unstable"),
        (repeated(1.3, scatter=[1]), "", 1, "no interval"),
        (repeated(0.5), "", 0, "0.50"),
        (repeated(1, peak=130 * MIB), "", 1, "more memory"),
        (repeated(1, status="oom"), "", 1, "ok -> oom"),
        (repeated(1, status="diverged"), "", 1, "now diverged"),
        (repeated(1) + repeated(1, engine="torch"), "", 0, "Only in NEW: torch"),
        (repeated(1, machine={"cpu": "Other"}), "", 0, "The machines differ"),
        (repeated(1.3, config={"engine": {"python": "other"}}), "", 1, "slower"),
        (repeated(1, config={"threads": 7}), "", 2, "no case is in both"),
        (repeated(1), "--threshold 10", 2, "such as 15%"),
    ],
)
def test_compare(new, words, status, text, capsys):
    folders = store("old", repeated(1)), store("new", new)
    assert main(["compare", *folders, *words.split()]) == status
    assert text in "".join(capsys.readouterr())


def test_a_slowdown_under_noise_shows_in_the_quickest_epochs():
    def noisy(quiet, medians):
        results = [made_up(seconds=median, repeat=k) for k, median in enumerate(medians)]
        return [replace(r, epoch_seconds=[quiet, *r.epoch_seconds]) for r in results]

    old, medians = noisy(0.01, (0.03, 0.015, 0.02)), (0.015, 0.02, 0.03)
    assert gcnbench.compare(old, noisy(0.011, medians)) == []
    assert gcnbench.compare(old, noisy(0.013, medians)) == ["fused at 1k nodes, 2k edges: slower"]
    one_lucky = [old[0], *noisy(0.013, medians)[1:]]
    assert gcnbench.compare(one_lucky, noisy(0.013, medians)) == []


def test_a_real_sweep_matches_itself(no_report):
    sweep("engine=scipy", "repeats=2")
    results = gcnbench.load_results("out")
    slower = [replace(r, status="timeout") for r in results]
    assert gcnbench.compare(results, results) == []
    assert gcnbench.compare(results, slower) == ["scipy at 300 nodes, 600 edges: now timeout"]
