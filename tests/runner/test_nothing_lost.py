"""Kills, full disks and damaged files, with real processes."""

import json
import resource
import shutil
import signal
from pathlib import Path

import pandas as pd
import psutil
import pytest

import gcnbench
from gcnbench.cli.main import main
from tests.helpers import (
    PLUGINS,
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
    sweep,
    wait_for,
)

HANGS_SECOND = (PLUGINS, *QUICK, "engine=faulty", "engine.fault=none,hang")


def cached_graphs():
    return sorted(Path("cache").rglob("*.npz"))


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_signal_loses_nothing_and_the_sweep_resumes(number, status):
    process = start(*HANGS_SECOND)
    wait_for(Path("hanging").exists)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    _, err = process.communicate(timeout=60)
    assert process.returncode == status and "Traceback" not in err
    wait_for(lambda: not alive(children), 10)
    (first,) = rows()
    assert [run.info.status for run in mlflow_runs()[1]] == ["FINISHED"]
    assert Path("out/report.html").exists() == (number != signal.SIGKILL)

    Path("mended").touch()
    assert main(HANGS_SECOND) == 0
    assert rows()[0] == first and [row["status"] for row in rows()] == ["ok", "ok"]
    logged = [run.data.tags["case_id"] for run in mlflow_runs()[1]]
    assert sorted(logged) == sorted(row["case_id"] for row in rows())


def test_a_second_sweep_on_the_same_folder_is_refused(capsys):
    process = start(*HANGS_SECOND, UNTRACKED)
    try:
        wait_for(Path("hanging").exists)
        assert len(sweep(status=2)) == 1
        assert "in use by another sweep" in capsys.readouterr().err
    finally:
        process.kill()
        process.communicate()


def test_a_crashed_case_is_tried_again_and_replaces_its_row_and_run():
    words = PLUGINS, *QUICK, "engine=faulty", "engine.fault=flaky,none"
    assert main(words) == 1
    crashed, finished = rows()
    Path("mended").touch()
    assert main(words) == 0
    kept, retried = rows()
    assert kept == finished and (retried["case_id"], retried["status"]) == (
        crashed["case_id"],
        "ok",
    )
    client, runs = mlflow_runs()
    assert [run.data.tags["status"] for run in runs] == ["ok", "ok"]
    assert sum(bool(client.list_artifacts(run.info.run_id)) for run in runs) == 1


def test_a_changed_config_is_a_new_case_and_repeats_are_added():
    (first,) = sweep("engine=scipy")
    assert sweep("engine=scipy") == [first]
    assert [row["repeat"] for row in sweep("engine=scipy", "repeats=2")] == [0, 1]
    assert len({row["case_id"] for row in sweep("engine=scipy", "train.lr=0.1")}) == 2
    assert "train.lr=0.1" in Path("out/report.md").read_text()


def test_a_half_written_line_is_set_aside(capsys):
    first, _ = sweep("engine=scipy", "seed=0,1")
    file = Path("out/results.jsonl")
    file.write_bytes(file.read_bytes()[:-40])
    with pytest.warns(UserWarning, match="incomplete"):
        assert len(gcnbench.load_results("out")) == 1
    resumed = sweep("engine=scipy", "seed=0,1")
    assert resumed[0] == first and len(resumed) == 2
    assert "set aside" in capsys.readouterr().err
    assert Path("out/results.jsonl.incomplete").read_text().startswith('{"format": 1')


def test_a_corrupt_cached_graph_is_made_again(capsys):
    (first,) = sweep("engine=scipy")
    (file,) = cached_graphs()
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    assert sweep("engine=scipy", "repeats=2")[1]["losses"] == first["losses"]
    assert "damaged" in capsys.readouterr().err


def test_a_graph_is_made_once_and_the_cache_keeps_to_its_cap():
    found = sweep("engine=scipy", "seed=0,1,2", "model.hidden=4,5", "cache_size=20kB")
    assert len({row["graph_seconds"] for row in found}) == 3
    assert len(cached_graphs()) == 2 and sum(f.stat().st_size for f in cached_graphs()) <= 20_000


@pytest.mark.parametrize(("nodes", "message"), [(10, "out"), (5000, "cannot write the graph")])
def test_a_full_disk_gives_a_message_and_keeps_earlier_results(nodes, message):
    (first,) = sweep("engine=scipy")
    room = Path("out/results.jsonl").stat().st_size + 100

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    done = command(*QUICK, UNTRACKED, "engine=scipy", f"graph.nodes={nodes}", preexec_fn=fill_disk)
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


def test_format_1_opens_whole_and_keeps_its_case_ids():
    fixture = ROOT / "tests/fixtures/format-1"
    stored, loaded = rows(fixture), gcnbench.load_results(fixture)
    assert {row["status"] for row in stored} >= {"ok", "oom", "skipped", "unsupported"}
    for row, result in zip(stored, loaded, strict=True):
        assert {name: getattr(result, name) for name in row} == row
    assert main(["report", str(fixture), "--out", "report"]) == 0
    shutil.copytree(fixture, "out")
    assert main([*stored[0]["command"].split()[1:], "out=out"]) == 0
    finished = [row for row in stored if row["status"] != "unsupported"]
    assert [row for row in rows() if row["engine"] != "dgl"] == finished
