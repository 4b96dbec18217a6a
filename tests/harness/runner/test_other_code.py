"""Rows of different code of gcnbench are never resumed or pooled, and all of them are kept."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import grimp
import pytest

import gcnbench
from gcnbench.cli.main import main
from gcnbench.harness import source
from gcnbench.harness.runner.graph_cache import GraphCache
from gcnbench.harness.runner.planning import make_plan
from gcnbench.studies.study import Trial, TrialLog
from tests.harness.runner.sweeps import SHARED_CACHE, statuses, sweep
from tests.helpers import QUICK, ROOT, UNTRACKED, case_of, made_up, rows, store
from tests.results.reports import column, report, speedups

HASH_OF = source._hash_of  # before a fixture holds it still


@pytest.fixture
def installed():
    """A copy that is laid out as a wheel is, in the working folder."""
    shutil.copytree(ROOT / "conf", "gcnbench/conf")
    return shutil.copytree(ROOT / "gcnbench", Path("gcnbench").resolve(), dirs_exist_ok=True)


def edit(file):
    file.write_text(file.read_text() + "EDITED = True\n")


def become(monkeypatch, code):
    monkeypatch.setattr(source, "_hash_of", lambda _: code)


def test_an_edit_to_an_installed_copy_is_measured_beside_the_stored_row(installed):
    def run():
        script = (
            "from gcnbench.cli.main import main; "
            "from gcnbench.harness.runner.session import Session; "
            "Session.conclude = lambda _: None; raise SystemExit(main())"
        )
        words = *QUICK, UNTRACKED, SHARED_CACHE, "engine=scipy"
        subprocess.run([sys.executable, "-c", script, *words], check=True)
        return rows()

    (first,) = run()
    edit(installed / "engines/scipy_manual.py")
    kept, new = run()
    assert kept == first and new["case_id"] == first["case_id"]
    assert first["machine"]["commit"] is new["machine"]["commit"] is None
    assert column(gcnbench.load_results("out"), "Status") == ["ok", "ok"]


def test_only_code_that_measures_counts(installed):
    before = HASH_OF(installed)
    shutil.move(installed / "conf", "conf")  # as in a checkout
    edit(installed / "results/report/tables.py")
    edit(Path("conf/sweep/paper.yaml"))
    timer = installed / "harness/worker/timer.py"
    timer.write_bytes(timer.read_bytes().replace(b"\n", b"\r\n"))
    assert HASH_OF(installed) == before
    for file in timer, installed / "results/record.py", Path("conf/allocator/peer.yaml"):
        edit(file)
        assert before != (before := HASH_OF(installed))


def test_all_that_a_child_imports_counts():
    graph = grimp.build_graph("gcnbench", cache_dir=None)
    children = "harness.worker", "harness.ranks.job", "engines", "studies"
    for child, other in product(children, source.NOT_MEASURING):
        names = (f"gcnbench.{name.replace('/', '.')}" for name in (child, other))
        assert not graph.chain_exists(*names, as_packages=True), (child, other)


def test_each_code_resumes_its_own_rows_and_keeps_its_model(no_report, monkeypatch, capsys):
    become(monkeypatch, "a")
    (first,) = sweep("save_model=true")
    model = Path("out", first["model_file"]).stat().st_ino
    become(monkeypatch, "b")
    kept, new = sweep("save_model=true")
    assert "Measuring 1 of 1 again: other code" in capsys.readouterr().out
    assert kept | {"model_file": new["model_file"]} == first
    assert Path("out", kept["model_file"]).stat().st_ino == model
    assert Path("out", new["model_file"]).stat().st_ino != model
    become(monkeypatch, "a")
    assert sweep("save_model=true") == [kept, new]
    assert [row["machine"]["source"] for row in sweep("redo=true")] == ["a"]


def test_a_case_during_which_the_code_changed_belongs_to_neither(no_report, monkeypatch):
    monkeypatch.setattr(source, "_hash_of", lambda _: "b" if Path("told").exists() else "a")
    assert sweep("engine=quoting")[0]["machine"]["source"] not in ("a", "b")


def test_what_ran_out_of_memory_under_other_code_skips_nothing(no_report):
    case = case_of("engine=scipy", "graph.nodes=300", "train.epochs=3", "limits.memory=99MiB")
    machine = {"gcnbench": gcnbench.__version__, "source": "a"}
    limit = case.limits.memory
    store(
        "out",
        [made_up(300, 600, status="oom", case_id=case.id, machine=machine, limit_bytes=limit)],
    )
    assert statuses(sweep("limits.memory=99MiB", "graph.nodes=300,400")) == ["oom", "ok", "ok"]


@pytest.mark.parametrize(
    ("first", "second", "pooled"),
    [
        ({"source": "a", "commit": "1"}, {"source": "a", "commit": "2"}, True),
        ({"source": "a", "commit": "1-dirty"}, {"source": "b", "commit": "1-dirty"}, False),
        ({"commit": "1"}, {"commit": "1"}, True),
        ({"commit": "1"}, {"commit": "2"}, False),
        ({"commit": "1"}, {"commit": None}, False),
        ({"commit": "1-dirty"}, {"commit": "1-dirty"}, False),
    ],
)
def test_no_figure_mixes_two_codes_and_no_warning_blames_noise(first, second, pooled):
    def row(machine, sweep_id, **fields):
        return made_up(machine={"gcnbench": "0.1.0", **machine}, sweep_id=sweep_id, **fields)

    fast, slow = row(first, "x", seconds=1.14e-3), row(second, "y", seconds=24.1e-3)
    notes = column([fast, replace(slow, repeat=1)], "Notes")
    assert notes == (["unstable"] if pooled else ["mixed software"] * 2)
    assert "epochs took from" not in report([fast, replace(slow, repeat=1)])  # one code's each
    assert bool(speedups([fast, row(second, "y", engine="torch")])) == pooled


def test_a_search_of_other_code_keeps_its_entry(no_report, monkeypatch):
    words = UNTRACKED, SHARED_CACHE, "engine=absent", "threads=1", "out=out"
    for code in "a", "b", "b":
        become(monkeypatch, code)
        main(["capacity", f"--config-dir={ROOT / 'tests/plugins'}", *words])
    entries = json.loads(Path("out/capacity.json").read_text())
    assert [entry["settings"]["gcnbench"][-2:] for entry in entries] == ["+a", "+b"]


def test_a_graph_that_other_code_made_is_not_taken_from_the_cache(monkeypatch):
    plan = make_plan([])
    cache, case = GraphCache(plan.settings), plan.cases[0].case
    before = cache.file(case)
    become(monkeypatch, "b")
    assert cache.file(case) != before


def test_a_study_counts_the_trials_of_one_code():
    file = Path("trials.jsonl")
    TrialLog(file, "a", stored_only=False).add("first", "", 0, Trial(70, 1))
    TrialLog(file, "b", stored_only=False).add("second", "", 0, Trial(80, 1))
    assert TrialLog(file, "a", stored_only=True).trials == {"first": Trial(70, 1)}
    assert TrialLog(file, "c", stored_only=False).trials == {}
    assert TrialLog(file, "c", stored_only=True).trials == {"second": Trial(80, 1)}
