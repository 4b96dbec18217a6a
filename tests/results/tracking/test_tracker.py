"""What a sweep logs to a real SQLite store, and what it does when the store fails."""

import re
import shutil
import socket
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pandas as pd
import psutil
import pytest

from gcnbench.cli.main import main
from gcnbench.results.tracking.tracker import Tracker
from gcnbench.results.uris import Tracking, redact, scrub
from tests.helpers import QUICK, alive, made_up, mlflow_runs, rows, start, store, sweep, wait_for
from tests.results.tracking.stores import NOTE, sweep_runs

SCIPY = (*QUICK, "engine=scipy")


def track(uri, folder="new"):
    """Two cases, as a sweep logs them. Returns the warnings and the closing hint."""
    results, warnings = [made_up(nodes, sweep_id=folder) for nodes in (1000, 2000)], []
    with Tracker(
        Tracking(uri, "gcnbench"), warnings.append, Path(store(folder, results))
    ) as tracker:
        for result in results:
            tracker.log([result])
    return warnings, tracker.hint()


def test_the_smoke_sweep_prints_and_writes_all_that_it_should(smoke):
    folder, printed = smoke
    for text in "Plan: 4 cases", "[4/4]", "Status", "out/time_vs_edges.png":
        assert text in printed
    assert "gcnbench ui\nThere, this sweep is named out (smoke).\n" in printed
    table = pd.read_json(folder / "out/results.jsonl", lines=True)
    assert list(table.status) == ["ok"] * 4 and list(table.edges) == [1000] * 2 + [10_000] * 2
    assert {len(x) for x in table.epoch_seconds} == {10} and {len(x) for x in table.losses} == {12}
    assert table.peak_gpu_bytes.isna().all() and (table.peak_cpu_bytes > 0).all()
    assert len(pd.read_csv(folder / "out/results.csv")) == 4
    assert "losses differ" not in printed


def test_every_case_is_one_run_below_that_of_its_sweep(smoke):
    client, runs = mlflow_runs(str(smoke[0] / "mlflow.db"))
    by_case = {run.data.tags["case_id"]: run for run in runs}
    assert len(runs) == len(by_case) == 4
    for row in rows(smoke[0] / "out"):
        run = by_case[row["case_id"]]
        assert (run.info.status, run.data.tags["status"]) == ("FINISHED", "ok")
        params = [run.data.params[key] for key in ("engine", "device", "model.hidden")]
        assert params == [row["engine"], "cpu", "32"]
        for name in "nodes", "edges", "epoch_median_seconds", "peak_cpu_bytes", "yardstick_seconds":
            assert run.data.metrics[name] == row[name]
        for metric, field in ("epoch_seconds", "epoch_seconds"), ("loss", "losses"):
            history = sorted(
                client.get_metric_history(run.info.run_id, metric), key=lambda m: m.step
            )
            assert [item.value for item in history] == row[field]
    (parent,) = sweep_runs(str(smoke[0] / "mlflow.db")).values()
    assert {run.data.tags["mlflow.parentRunId"] for run in runs} == {parent.info.run_id}
    assert (parent.info.run_name, parent.info.status) == ("out (smoke)", "FINISHED")
    assert "this sweep is named out (smoke)." in smoke[1]
    files = {file.path for file in client.list_artifacts(parent.info.run_id)}
    assert {"time_vs_edges.png", "memory_vs_edges.png", "report.html"} <= files
    assert not any(client.list_artifacts(run.info.run_id) for run in runs)


def test_a_job_that_runs_out_of_memory_is_a_failed_run(moved, in_process, no_report):
    small = "graph.nodes=1e5", "limits.memory=8MiB", "out=oom", "tracking.experiment=jobs"
    assert main([*SCIPY, *small, "hydra/launcher=submitit_local"]) == 0
    (run,), (row,) = mlflow_runs(experiment="jobs")[1], rows("oom")
    assert (run.info.status, run.data.tags["status"]) == ("FAILED", "oom")
    assert run.data.tags["machine.job_id"] == row["machine"]["job_id"]
    assert run.data.metrics["edges"] == 200_000 and "epoch_median_seconds" not in run.data.metrics


@pytest.mark.parametrize(
    "uri",
    [
        "postgresql+psycopg2://me:hunter2@db/runs",
        "https://me:hun@ter/2hunter2@host:5000/x",
        "https://hunter2@host",
        "mysql://db/runs?user=me&password=hunter2",
    ],
)
def test_credentials_are_hidden(uri):
    assert "hunter2" not in redact(uri) + scrub(f"login with hunter2 at {uri} failed", uri)
    assert redact("sqlite:///a@b/mlflow.db") == "sqlite:///a@b/mlflow.db"


@pytest.mark.slow
def test_a_locked_store_costs_one_warning_and_sync_catches_up(
    moved, in_process, no_report, monkeypatch, capsys
):
    monkeypatch.setattr("gcnbench.results.tracking.sqlite_store.LOCKED_SECONDS", 0.1)
    with closing(sqlite3.connect("mlflow.db", isolation_level=None)) as rival:
        rival.execute("BEGIN EXCLUSIVE")
        assert main([*SCIPY, "out=late", "repeats=2"]) == 0
    assert capsys.readouterr().err.count("database is locked") == 1
    Path("late").rename("renamed")
    assert main(["sync", "renamed"]) == main(["sync", "renamed"]) == 0
    assert re.findall(r"Logged (\d) of 2", capsys.readouterr().out) == ["2", "0"]
    assert len(mlflow_runs()[1]) == 6


@pytest.mark.parametrize(
    "uri", ["sqlite:///file:mlflow.db?mode=ro&uri=true", "sqlite:///text.db", "mlruns"]
)
def test_another_unusable_store_costs_one_warning(uri, moved, in_process):
    Path("mlruns/0").mkdir(parents=True)
    Path("text.db").write_text("not a database, " * 100)
    (warning,), hint = track(uri)
    assert "Cannot log" in warning and "gcnbench sync new" in warning
    assert "MLflow lacks results" in hint


def test_a_server_that_never_answers_does_not_hold_a_sweep_up(monkeypatch):
    monkeypatch.setattr("gcnbench.results.tracking.connection.SILENCE_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        (warning,), _ = track(f"http://127.0.0.1:{silent.getsockname()[1]}")
    assert "no answer in 1 s" in warning


def test_sync_completes_a_half_logged_run_in_a_moved_folder(moved, in_process):
    with closing(sqlite3.connect("mlflow.db")) as database, database:
        database.execute("UPDATE runs SET status = 'RUNNING', end_time = NULL")
        database.execute("DELETE FROM metrics WHERE key = 'loss' AND step > 3")
    shutil.rmtree("mlartifacts")
    Path("mlruns/0").mkdir(parents=True)  # an old file store beside it changes nothing
    assert main(["sync", "out"]) == 0
    client, runs = mlflow_runs()
    assert sorted(run.info.status for run in runs) == ["FINISHED"] * 4
    counts = [len(client.get_metric_history(run.info.run_id, "loss")) for run in runs]
    assert [run.info.status for run in sweep_runs().values()] == ["FINISHED"]
    assert sorted(counts) == [12] * 4
    assert len(list(Path("mlartifacts").rglob("time_vs_edges.png"))) == 1


def test_a_deleted_experiment_stays_deleted(moved, in_process, capsys):
    client, runs = mlflow_runs()
    client.delete_experiment(runs[0].info.experiment_id)
    assert main(["sync", "out"]) == 0
    assert "was deleted" in capsys.readouterr().err
    assert len(mlflow_runs(experiment="gcnbench-2")[1]) == 4


@pytest.mark.slow
def test_a_kill_while_creating_the_store_then_two_sweeps_at_once():
    killed = start(*SCIPY)
    wait_for(lambda: Path("mlflow.db.new").exists() and Path("mlflow.db.new").stat().st_size)
    killed.kill()
    killed.communicate()
    assert not Path("mlflow.db").exists()
    with ThreadPoolExecutor() as pool:
        rivals = list(pool.map(track, ["sqlite:///mlflow.db"] * 2, "ab"))
    assert rivals == [([], "MLflow: gcnbench ui")] * 2
    assert [run.info.status for run in mlflow_runs()[1]] == ["FINISHED"] * 4


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the child may end with its parent")
def test_a_resumed_sweep_is_running_then_killed_and_at_last_finished(moved, in_process):
    def state():
        (parent,) = sweep_runs().values()
        return parent.info.status, "Memory never ran out" in parent.data.tags[NOTE]

    assert state() == ("FINISHED", True)
    endless = start(*SCIPY, "train.epochs=1e9")
    try:
        wait_for(lambda: state() == ("RUNNING", False))
        children = psutil.Process(endless.pid).children(recursive=True)
    finally:
        endless.kill()
        endless.communicate()
    wait_for(lambda: not alive(children))
    assert state() == ("KILLED", False)
    assert main(list(SCIPY)) == 0
    assert state() == ("FINISHED", True)


def test_tracking_can_be_turned_off(no_report):
    assert len(sweep("engine=scipy")) == 1 and not list(Path().glob("ml*"))
