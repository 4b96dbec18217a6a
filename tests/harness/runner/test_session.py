"""Kills, full disks and damaged files lose nothing. With real processes."""

import json
import os
import resource
import shutil
import signal
from pathlib import Path

import pandas as pd
import psutil
import pytest

import gcnbench
from gcnbench.cli.main import main
from gcnbench.harness.runner.session import locked
from tests.harness.runner.sweeps import FAULTY, statuses, sweep
from tests.helpers import (
    QUICK,
    ROOT,
    UNTRACKED,
    alive,
    command,
    made_up,
    mlflow_runs,
    rows,
    start,
    store,
    wait_for,
)

HANGS_SECOND = *FAULTY, "engine.fault=none,hang"


def interrupt(number, *words):
    """Send a signal to a sweep whose second case hangs. Gives its exit status."""
    process = start(*HANGS_SECOND, *words)
    wait_for(Path("hanging").exists)
    assert main([*HANGS_SECOND, *words]) == 2  # it holds the folder's lock
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    _, err = process.communicate(timeout=60)
    assert "Traceback" not in err
    wait_for(lambda: not alive(children), 10)
    Path("mended").touch()
    return process.returncode


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
@pytest.mark.slow
def test_a_signal_loses_nothing_and_the_sweep_resumes(number, status, no_report):
    assert interrupt(number, UNTRACKED) == status
    (first,) = rows()
    assert Path("out/report.html").exists() == (number != signal.SIGKILL)
    assert main([*HANGS_SECOND, UNTRACKED]) == 0
    assert rows()[0] == first and statuses(rows()) == ["ok", "ok"]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_one_finished_run_for_each_result(number):
    interrupt(number)
    assert [run.info.status for run in mlflow_runs()[1]] == ["FINISHED"]
    assert main(HANGS_SECOND) == 0
    logged = [run.data.tags["case_id"] for run in mlflow_runs()[1]]
    assert sorted(logged) == sorted(row["case_id"] for row in rows())


def test_a_second_sweep_on_the_same_folder_is_refused(capsys):
    store("out", [made_up()])
    with locked(Path("out")):
        assert len(sweep(status=2)) == 1
    assert "in use by another sweep" in capsys.readouterr().err


@pytest.mark.slow
def test_a_crashed_case_that_is_tried_again_replaces_its_run():
    words = *FAULTY, "engine.fault=flaky,none"
    assert main(words) == 1
    Path("mended").touch()
    assert main(words) == 0
    client, runs = mlflow_runs()
    assert [run.data.tags["status"] for run in runs] == ["ok", "ok"]
    (parent,) = mlflow_runs(parents=True)[1]
    assert client.list_artifacts(parent.info.run_id)


def test_larger_cases_are_skipped_unless_a_key_says_otherwise(no_report):
    words = "graph.nodes=200_000,300_000", "graph.edges=100,1000"
    words += ("limits.memory=8MiB", "model.hidden=32,33")
    found = sweep(*words)
    assert statuses(found) == ["oom"] * 2 + ["skipped"] * 6
    assert found[0]["phase"] == "graph" and found[0]["case_id"] in found[2]["error"]
    assert found[1]["case_id"] in found[3]["error"]
    again = sweep(*words, "graph.nodes=200_000", "model.hidden=32", "limits.skip_larger=false")
    assert (again[-1]["case_id"], again[-1]["status"]) == (found[2]["case_id"], "oom")


def test_a_half_written_line_is_set_aside(no_report, capsys):
    first, _ = sweep("seed=0,1")
    file = Path("out/results.jsonl")
    file.write_bytes(file.read_bytes()[:-40])
    with pytest.warns(UserWarning, match="incomplete"):
        assert len(gcnbench.load_results("out")) == 1
    resumed = sweep("seed=0,1")
    assert resumed[0] == first and len(resumed) == 2
    assert "set aside" in capsys.readouterr().err
    assert Path("out/results.jsonl.incomplete").read_text().startswith('{"format": 1')


@pytest.mark.parametrize(("nodes", "message"), [(10, "out"), (5000, "cannot write the graph")])
def test_a_full_disk_gives_a_message_and_keeps_earlier_results(nodes, message, no_report):
    (first,) = sweep()
    room = Path("out/results.jsonl").stat().st_size + 100

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    words = *QUICK, UNTRACKED, "engine=scipy", f"graph.nodes={nodes}"
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}  # Python would cache files cut short
    done = command(*words, preexec_fn=fill_disk, env=env)
    assert done.returncode == 2 and message in done.stderr and "File too large" in done.stderr
    assert rows() == [first]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (json.dumps({"format": 2}), "line 1: it has result format 2"),
        ("{broken", "line 1: not JSON"),
        ('{"format": 1, "status": "ok"}', "line 1: it lacks case_id"),
        (made_up(nodes="many").to_json(), "line 1: its nodes cannot be 'many'"),
        ("[1]", "not a gcnbench result"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_and_left_alone(line, message, capsys):
    file = Path(store("out", []), "results.jsonl")
    file.write_text(content := f"{line}\n{made_up().to_json()}\n")
    assert main(["report", "out"]) == main([*QUICK, UNTRACKED]) == 2
    assert capsys.readouterr().err.count(message) == 2 and file.read_text() == content


def test_results_that_pandas_filtered_and_saved_still_open():
    store("out", [made_up(), made_up(nodes=9000, status="oom"), made_up(engine="torch")])
    table = pd.read_json("out/results.jsonl", lines=True, dtype={"case_id": str, "sweep_id": str})
    table[table.engine == "fused"].to_json("out/results.jsonl", orient="records", lines=True)
    assert [r.peak_cpu_bytes for r in gcnbench.load_results("out")] == [100 * 2**20, None]


def test_format_1_opens_whole_and_keeps_its_rows(no_report):
    fixture = ROOT / "tests/fixtures/format-1"
    stored, loaded = rows(fixture), gcnbench.load_results(fixture)
    assert {row["status"] for row in stored} >= {"ok", "oom", "skipped", "unsupported"}
    for row, result in zip(stored, loaded, strict=True):
        assert {name: getattr(result, name) for name in row} == row
    assert main(["report", str(fixture), "--out", "report"]) == 0
    shutil.copytree(fixture, "out")
    assert main([*stored[0]["command"].split()[1:], "out=out"]) == 0
    kept, new = rows()[: len(stored)], rows()[len(stored) :]
    assert kept == stored and len(new) == len(stored)
