"""A stored result is never passed off as the present one, and one that holds is not rerun."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from gcnbench.config.planning import make_plan
from gcnbench.process.resources import JOB_MEMORY, WORKER_BASELINE
from gcnbench.runner.fingerprint import target_hash
from gcnbench.runner.graph_cache import GraphCache
from tests.helpers import MIB, PLUGINS, QUICK, UNTRACKED, command, rows, sweep

pytestmark = pytest.mark.usefixtures("no_report")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
OWN = "--config-dir=own"
GENERATOR = """
import numpy as np
from gcnbench import Graph

def make(nodes, edges, seed):
    from shape import LINKS
    return Graph.from_edges(nodes, np.array([(k, k + 1) for k in range(LINKS)]))
"""
ENGINE = "from gcnbench.engines.scipy_manual import ScipyEngine\nclass Mine(ScipyEngine): pass\n"


def write(files):
    for name, text in files.items():
        Path("own", name).parent.mkdir(parents=True, exist_ok=True)
        Path("own", name).write_text(text)


@pytest.fixture
def own_code():
    write(
        {
            "graph/line.yaml": "target: line:make",
            "line.py": GENERATOR,
            "shape.py": "LINKS = 7",
            "engine/mine.yaml": "target: mine:Mine",
            "mine.py": ENGINE,
        }
    )


def test_editing_a_generators_helper_or_an_engine_reruns_its_cases(own_code):
    words = OWN, "graph=line", "engine=mine"
    (first,) = sweep(*words)
    assert sweep(*words) == [first]
    write({"shape.py": "LINKS = 11"})
    again = sweep(*words, "repeats=2")
    assert [(row["edges"], row["case_id"]) for row in again] == [(11, first["case_id"])] * 2
    write({"mine.py": ENGINE + "Mine.implementation = 'edited'"})
    assert [row["implementation"] for row in sweep(*words, "repeats=2")] == ["edited"] * 2


def test_a_row_without_a_code_hash_is_kept(own_code):
    (row,) = sweep(OWN, "engine=mine")
    del row["code_hash"]
    Path("out/results.jsonl").write_text(json.dumps(row) + "\n")
    assert sweep(OWN, "engine=mine") == [row]


@pytest.mark.parametrize(
    ("edited", "counts"),
    [("pack/__init__.py", True), ("pack/inner/deep.py", True), ("far.py", True), ("x.py", False)],
)
def test_the_hash_follows_imports_and_nothing_else(edited, counts):
    write(
        {
            "pack/__init__.py": "",
            "pack/top.py": "import numpy, json\nfrom .inner import deep",
            "pack/inner/deep.py": "import far\nfrom .. import top",
            "far.py": "",
            "x.py": "",
        }
    )
    before = target_hash("pack.top:f", ["own"])
    Path("own").rename("moved")
    assert target_hash("pack.top:f", ["moved"]) == before
    Path("moved", edited).write_text("changed = True")
    assert (target_hash("pack.top:f", ["moved"]) != before) is counts


def test_a_file_named_like_a_module_of_python_is_refused_by_name(capsys):
    write({"engine/mine.yaml": "target: code:Mine", "code.py": ENGINE})
    Path("out").mkdir()
    Path("out/results.jsonl").touch()
    assert sweep(OWN, "engine=mine", status=2) == []
    assert "code.py cannot be imported, since Python already has" in capsys.readouterr().err


def test_a_generators_own_os_error_is_not_blamed_on_the_cache():
    write({"graph/g.yaml": "target: g:make", "g.py": "def make(**_): open('absent.txt')"})
    (row,) = sweep(OWN, "graph=g", status=1)
    assert row["error"].startswith("FileNotFoundError") and "absent.txt" in row["error"]


def test_redo_measures_again_under_the_same_id():
    (first,) = sweep("engine=scipy")
    (second,) = sweep("engine=scipy", "redo=true")
    assert second["case_id"] == first["case_id"] and second["finished"] > first["finished"]
    assert sweep("engine=scipy") == [second]


@linux
def test_an_oom_is_retried_with_what_it_skipped_once_there_is_more_room(monkeypatch):
    words = "engine=faulty", "engine.fault=spike", "graph.nodes=300,400"
    monkeypatch.setenv(JOB_MEMORY, str(WORKER_BASELINE + 150 * MIB))
    starved = sweep(*words)
    assert [row["status"] for row in starved] == ["oom", "skipped"]
    assert sweep(*words) == starved
    monkeypatch.delenv(JOB_MEMORY)
    assert [row["status"] for row in sweep(*words)] == ["ok", "ok"]


def test_an_oom_under_the_limit_that_was_asked_for_stands():
    words = "engine=faulty", "engine.fault=spike", "limits.memory=100MiB", "graph.nodes=300,400"
    first = sweep(*words)
    assert [row["status"] for row in first] == ["oom", "skipped"]
    assert sweep(*words) == first


@linux
def test_a_ulimit_is_recorded_and_its_oom_is_retried_without_it():
    import resource

    def ulimit():
        resource.setrlimit(resource.RLIMIT_DATA, (600 * MIB, resource.RLIM_INFINITY))

    words = "engine=faulty", "engine.fault=large_spike"
    limited = PLUGINS, *QUICK, UNTRACKED, *words
    command(*limited, preexec_fn=ulimit)
    (row,) = rows()
    assert row["status"] == "oom" and 0 < row["limit_bytes"] < 600 * MIB
    command(*limited, preexec_fn=ulimit)
    assert rows() == [row]
    assert [row["status"] for row in sweep(*words)] == ["ok"]


def test_more_time_reruns_only_what_timed_out():
    words = "engine=faulty", "engine.fault=none,hang"
    fast, slow = sweep(*words, "limits.seconds=4")
    assert (fast["status"], slow["status"]) == ("ok", "timeout")
    Path("mended").touch()
    kept, again = sweep(*words, "limits.seconds=60")
    assert kept == fast
    assert (again["status"], again["config"]["limits"]["seconds"]) == ("ok", 60)
    assert sweep(*words, "limits.seconds=90") == [kept, again]


def test_a_graph_that_timed_out_is_tried_again_for_a_case_with_more_time():
    found = sweep("engine=scipy", "limits.seconds=0.001,60")
    assert [(row["status"], row["phase"]) for row in found] == [("timeout", "graph"), ("ok", None)]


def test_another_sweep_does_not_evict_a_graph_that_is_in_use():
    plan = make_plan([*QUICK, "cache_size=0"])
    ours, theirs, case = GraphCache(plan.settings), GraphCache(plan.settings), plan.cases[0].case
    with ours.lease(case):
        ours.provide(case)
        theirs.provide(replace(case, seed=1))
        assert ours.file(case).exists()
    theirs.trim()
    assert not list(ours.folder.iterdir())


def test_a_launcher_keeps_and_redoes_rows_by_the_same_rules():
    words = "engine=scipy", "hydra/launcher=submitit_local"
    (first,) = sweep(*words, "limits.seconds=100")
    assert sweep(*words, "limits.seconds=200") == [first]
    (second,) = sweep(*words, "limits.seconds=200", "redo=true")
    assert second["finished"] > first["finished"]
