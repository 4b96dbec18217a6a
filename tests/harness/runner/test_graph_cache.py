"""Graphs are made once, kept up to a cap, and made again if they are damaged."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from gcnbench.cli.main import main
from gcnbench.harness.runner.graph_cache import GraphCache
from gcnbench.harness.runner.planning import make_plan
from tests.harness.runner.sweeps import linux
from tests.helpers import QUICK, UNTRACKED, sweep

pytestmark = pytest.mark.usefixtures("no_report")


def cached_graphs():
    return sorted(Path("cache").rglob("*.npz"))


def test_a_corrupt_cached_graph_is_made_again(capsys):
    (first,) = sweep("engine=scipy")
    (file,) = cached_graphs()
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    assert sweep("engine=scipy", "repeats=2")[1]["losses"] == first["losses"]
    assert "damaged" in capsys.readouterr().err


def test_a_graph_is_made_once_and_the_cache_keeps_to_its_cap():
    found = sweep("engine=scipy", "seed=0,1", "model.hidden=4,5", "cache_size=10kB")
    assert len({row["graph_seconds"] for row in found}) == 2
    (kept,) = cached_graphs()
    assert kept.stat().st_size <= 10_000


def test_another_sweep_does_not_evict_a_graph_that_is_in_use():
    plan = make_plan([*QUICK, "cache_size=0"])
    ours, theirs, case = GraphCache(plan.settings), GraphCache(plan.settings), plan.cases[0].case
    with ours.lease(case):
        ours.provide(case)
        theirs.provide(replace(case, seed=1))
        assert ours.file(case).exists()
    theirs.trim()
    assert not list(ours.folder.iterdir())


@linux
def test_a_graph_too_large_for_the_machine_is_out_of_memory():
    (row,) = sweep("graph.nodes=2e6", "graph.edges=1e12", "limits.skip_larger=false")
    assert (row["status"], row["phase"], row["edges"]) == ("oom", "graph", 10**12)


def test_a_graph_that_timed_out_is_tried_again_for_a_case_with_more_time():
    found = sweep("engine=scipy", "limits.seconds=0.001,60")
    assert [(row["status"], row["phase"]) for row in found] == [("timeout", "graph"), ("ok", None)]


def test_a_generators_own_os_error_is_not_blamed_on_the_cache():
    Path("g.py").write_text("def make(**_): open('absent.txt')")
    (row,) = sweep("--config-dir=.", "graph.target=g:make", status=1)
    assert row["error"].startswith("FileNotFoundError") and "absent.txt" in row["error"]


def test_a_graph_that_the_disk_has_no_room_for_is_refused_before_it_is_begun(capsys):
    Path("sitecustomize.py").write_text(
        "import shutil, types\nshutil.disk_usage = lambda _: types.SimpleNamespace(free=2**20)"
    )
    words = [*QUICK, UNTRACKED, "engine=scipy", "graph.nodes=1e4", "graph.edges=2e7"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path.cwd()), prepend=os.pathsep)
        assert main(words) == 2
    assert "takes 458 MiB of disk, and 1 MiB are free" in capsys.readouterr().err
