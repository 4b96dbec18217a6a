"""What earlier releases stored opens whole, and pairs with what is measured today."""

import json
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import gcnbench
from gcnbench.cli.main import main
from gcnbench.results.store import read_study
from tests.helpers import RELEASES, ROOT, UNTRACKED, made_up, rows, store
from tests.results.reports import report

REPORTS = sorted(file.parent for file in (ROOT / "reports").rglob("results.jsonl"))
STUDIES = sorted(file.parent for file in (ROOT / "reports").rglob("study.json"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)


def again(stored, *more):
    return main([*shlex.split(stored["command"])[1:], UNTRACKED, *more])


def test_every_stored_value_is_loaded():
    assert REPORTS and STUDIES
    for folder in *REPORTS, *(release / "sweep" for release in RELEASES):
        for row, result in zip(rows(folder), gcnbench.load_results(folder), strict=True):
            assert {name: getattr(result, name) for name in row} == row
    for folder in *STUDIES, *(release / "study" for release in RELEASES):
        assert read_study(folder) == json.loads((folder / "study.json").read_text())


def test_their_reports_are_drawn(release, undrawn):
    assert main(["report", "sweep", "study"]) == 0
    assert "torch_bag" in Path("sweep/results.csv").read_text()
    study = json.loads(Path("study/study.json").read_text())
    assert f"{study['rows'][0]['mean']:.1f}" in Path("study/report.md").read_text()


def test_the_same_commands_give_cases_that_pair_with_theirs(release, no_report, capsys):
    old = rows("sweep")
    for row in {row["command"]: row for row in old}.values():
        assert again(row) == 0
    assert "Measuring 2 of 2 again: other code" in capsys.readouterr().out
    both = gcnbench.load_results("sweep")
    assert rows("sweep")[:5] == old and len(both) == 10
    main(["compare", store("old", both[:5]), store("new", both[5:]), "--json"])
    assert len(json.loads(capsys.readouterr().out)) == 5  # an entry for each pair
    assert again(old[-1], "redo=true") == 0
    assert [row for row in rows("sweep") if row in old] == old[:3]


def test_a_search_keeps_its_entry(release, no_report):
    (old,) = json.loads(Path("capacity/capacity.json").read_text())
    assert again(rows("capacity")[0]) == 0
    kept, new = json.loads(Path("capacity/capacity.json").read_text())
    assert kept | old == kept | {"settings": old["settings"]}
    assert kept["case"].keys() == new["case"].keys() and kept["code"] != new["code"]


def test_a_study_reports_its_stored_trials(undrawn):
    shutil.copytree(RELEASES[1] / "study", "study")
    old = read_study(Path("study"))
    assert again(old, "study.stored_only=true") == 0
    new = read_study(Path("study"))
    assert new["rows"] == old["rows"] and new["finished"] > old["finished"]


@pytest.mark.parametrize(("package", "one_case"), [("gcnbench", True), ("mine", False)])
def test_only_our_own_code_may_move(package, one_case):
    def row(module):
        targets = dict.fromkeys(("target", "cuda_target"), f"{package}.{module}:Name")
        return made_up(config={"engine": targets})

    text = report([row("here"), replace(row("there"), repeat=1)])
    assert ("engine.target=" not in text) == one_case
    assert main(["compare", store("old", [row("here")]), store("new", [row("there")])]) == 0
