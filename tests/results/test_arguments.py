"""A wrong argument gets a message with the cause."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gcnbench
from gcnbench import Result
from gcnbench.cli.main import main
from tests.helpers import ROOT, made_up, store

RESULTS = [made_up(n, n * k, 1e-7 * n * k) for n in (2000, 20_000) for k in (2, 8)]


@pytest.mark.parametrize(
    ("name", "arguments", "keywords", "cause"),
    [
        ("compare", [RESULTS, RESULTS, 15], {}, "threshold=15: give a share"),
        ("compare", [RESULTS, RESULTS, -0.1], {}, "threshold=-0.1"),
        ("compare", [RESULTS, RESULTS, math.nan], {}, "threshold=nan"),
        ("compare", [RESULTS, RESULTS, None], {}, "threshold=None"),
        ("compare", ["runs/old", RESULTS], {}, "old='runs/old': give a list of results"),
        ("compare", [RESULTS, RESULTS[0]], {}, "new=Result"),
        ("compare", [RESULTS, []], {}, "new holds no results"),
        ("compare", [[vars(RESULTS[0])], RESULTS], {}, "old[0] is of type dict"),
        ("compare", [RESULTS, [made_up(seconds=-1)]], {}, "new[0]: its epoch_seconds[0]"),
        ("predict", [Path("runs"), 10, 10], {}, "give a list of results"),
        ("predict", [RESULTS, "10M", 10], {}, "nodes='10M': give a whole number"),
        ("predict", [RESULTS, 1e6, 1.5], {}, "edges=1.5"),
        ("predict", [RESULTS, math.inf, 1], {}, "nodes=inf"),
        ("predict", [RESULTS, 10, 10, "64GB"], {}, "memory='64GB': give a number of bytes"),
        ("predict", [RESULTS, 10, 10, 0], {}, "memory=0"),
        ("predict", [[made_up(status="oom")], 10, 10], {}, "no case of these results finished"),
        ("run", ["out=a\0"], {}, "null character"),
        ("run", [], {"config_dirs": "mine"}, "config_dirs='mine': give a list of folders"),
        ("run", [], {"quiet": "no"}, "quiet='no'"),
        ("capacity", [], {"config_dirs": [1]}, "config_dirs[0]=1: give a path"),
        ("load_results", [None], {}, "folder=None: give a path"),
        ("load_results", [ROOT / "reports/studies/depth"], {}, "holds a study"),
        ("load_results", [ROOT / "reports/paper/results.csv"], {}, "is not a results.jsonl"),
        ("run", ["seed=range(100,nan)"], {}, "a range needs finite numbers"),
        ("run", ["seed=range(-inf,3)"], {}, "a range needs finite numbers"),
        ("run", ["seed=range(1,5,0)"], {}, "a step other than 0"),
        ("run", ["seed=interval(0,1)"], {}, "lists no values"),
        ("run", ["seed=shuffle(range(0,1e15))"], {}, "at most 10,000"),
    ],
)
def test_a_wrong_argument_is_named(name, arguments, keywords, cause):
    with pytest.raises(gcnbench.UsageError, match=re.escape(cause)):
        getattr(gcnbench, name)(*arguments, **keywords)
    assert not list(Path().iterdir())


def test_arguments_may_come_in_any_fitting_type():
    expected = gcnbench.predict(RESULTS, 10**6, 10**7, 10**9)
    assert gcnbench.predict(iter(RESULTS), 1e6, np.int64(10**7), 1e9) == expected
    lean = [Result(**{**vars(r), "epoch_seconds": None}) for r in RESULTS]
    slower = [replace(r, epoch_median_seconds=np.float64(2 * r.epoch_median_seconds)) for r in lean]
    assert len(gcnbench.compare(lean, slower, np.float32(0.5))) == 4
    with pytest.warns(UserWarning, match="inconclusive"):
        assert gcnbench.compare(lean, slower, "150%") == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("report out --baseline torch", "no case has finished"),
        ("report out --out out/results.jsonl", "it is a file"),
        (f"report {'x' * 300}", "File name too long"),
    ],
)
def test_report_names_a_wrong_argument(words, cause, capsys):
    store("out", [made_up(status="oom")])
    assert main(words.split()) == 2
    assert cause in capsys.readouterr().err
