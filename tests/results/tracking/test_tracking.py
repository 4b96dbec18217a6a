"""A real SQLite store, a real server and a real browser."""

import os
import re
import shutil
import signal
import socket
import sqlite3
import urllib.request
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import psutil
import pytest

from gcnbench.cli.main import main
from gcnbench.uris import redact, scrub
from tests.helpers import (
    QUICK,
    alive,
    command,
    lacking,
    mlflow_runs,
    rows,
    start,
    sweep,
    wait_for,
)

SCIPY = (*QUICK, "engine=scipy")


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    """A folder with the smoke sweep and one out-of-memory case, run as a user would."""
    folder = tmp_path_factory.mktemp("smoke")
    env = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    done = command("+sweep=smoke", "out=out", "cache_dir=cache", cwd=folder, env=env)
    assert done.returncode == 0, done.stderr
    small = "graph.nodes=1e5", "limits.memory=8MiB", "out=oom", "cache_dir=cache"
    assert command(*small, cwd=folder, env=env).returncode == 0
    return folder, done.stdout


@pytest.fixture
def moved(smoke):
    """A copy of that folder, in the test's own."""
    shutil.copytree(smoke[0], ".", dirs_exist_ok=True)


@contextmanager
def mlflow_ui(*words):
    process = start("ui", *words)
    try:
        link = re.search(r"http://127\.0\.0\.1:\S+", process.stdout.readline())
        assert link, process.stderr.read()
        yield process, link[0]
    finally:
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=30)


def test_the_smoke_sweep_prints_and_writes_all_that_it_should(smoke):
    folder, printed = smoke
    for text in "Plan: 4 cases", "[4/4]", "Status", "out/time_vs_edges.png", "gcnbench ui":
        assert text in printed
    table = pd.read_json(folder / "out/results.jsonl", lines=True)
    assert list(table.status) == ["ok"] * 4 and list(table.edges) == [1000] * 2 + [10_000] * 2
    assert {len(x) for x in table.epoch_seconds} == {10} and {len(x) for x in table.losses} == {12}
    assert table.peak_gpu_bytes.isna().all() and (table.peak_cpu_bytes > 0).all()
    assert len(pd.read_csv(folder / "out/results.csv")) == 4
    assert "losses differ" not in printed


def test_every_case_is_one_run(smoke):
    client, runs = mlflow_runs(str(smoke[0] / "mlflow.db"))
    by_case = {run.data.tags["case_id"]: run for run in runs}
    assert len(runs) == len(by_case) == 5
    for row in rows(smoke[0] / "out"):
        run = by_case[row["case_id"]]
        assert (run.info.status, run.data.tags["status"]) == ("FINISHED", "ok")
        params = [run.data.params[key] for key in ("engine", "device", "model.hidden")]
        assert params == [row["engine"], "cpu", "32"]
        for name in "nodes", "edges", "epoch_median_seconds", "peak_cpu_bytes":
            assert run.data.metrics[name] == row[name]
        for metric, field in ("epoch_seconds", "epoch_seconds"), ("loss", "losses"):
            history = sorted(
                client.get_metric_history(run.info.run_id, metric), key=lambda m: m.step
            )
            assert [item.value for item in history] == row[field]
    oom = by_case[rows(smoke[0] / "oom")[0]["case_id"]]
    assert (oom.info.status, oom.data.tags["status"]) == ("FAILED", "oom")
    assert oom.data.metrics["edges"] == 200_000 and "epoch_median_seconds" not in oom.data.metrics
    files = [file.path for run in runs for file in client.list_artifacts(run.info.run_id)]
    assert files.count("time_vs_edges.png") == 2  # one for each of the two sweeps


def test_the_link_opens_on_the_runs_and_the_chart(moved):
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or lacking("Chromium")
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with mlflow_ui() as (process, link), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
        page.set_viewport_size({"width": 1600, "height": 1000})
        outside = []

        def refuse(route):
            outside.append(route.request.url)
            route.abort()

        page.route(lambda url: urlsplit(url).hostname != "127.0.0.1", refuse)
        page.goto(link)
        expect(page.get_by_text("fused 5k/10k").first).to_be_visible(timeout=60_000)
        expect(page.get_by_text("edges vs. epoch_median_seconds")).to_be_visible(timeout=30_000)
        chart = page.locator(".js-plotly-plot").first
        expect(chart.locator(".scatterlayer .point")).to_have_count(4, timeout=30_000)
        page.goto("about:blank")
        page.goto(link.partition("&")[0])  # the plain link, should MLflow drop the saved view
        expect(page.get_by_text("fused 5k/10k").first).to_be_visible(timeout=60_000)
        assert not outside
        servers = psutil.Process(process.pid).children(recursive=True)
        sockets = [
            c for server in servers for c in server.net_connections() if c.status == "LISTEN"
        ]
        assert {connection.laddr.ip for connection in sockets} == {"127.0.0.1"}
    wait_for(lambda: not alive(servers), 10)


def test_two_uis_started_at_once_each_print_their_own_link(moved):
    rivals = [start("ui"), start("ui")]
    try:
        links = [re.search(r"http://\S+", rival.stdout.readline()) for rival in rivals]
        assert all(links) and len({urlsplit(link[0]).port for link in links}) == 2
    finally:
        for rival in rivals:
            rival.terminate()
            rival.communicate(timeout=30)


def test_a_real_server_with_credentials_in_its_uri(moved, capsys):
    with mlflow_ui() as (process, link):
        address = urlsplit(link).netloc
        uri = f"http://alice:s3cret-word@{address}"
        assert main([*SCIPY, "out=served", f"tracking.uri={uri}", "tracking.experiment=far"]) == 0
        client, (run,) = mlflow_runs(f"http://{address}", "far")
        assert run.info.status == "FINISHED" and client.list_artifacts(run.info.run_id)
        assert "s3cret" not in repr(run.data)
        servers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        wait_for(lambda: not alive(servers), 10)
    with pytest.raises(OSError):
        urllib.request.urlopen(f"http://{address}/health")
    assert main([*SCIPY, "out=served", f"tracking.uri={uri}", "seed=1"]) == 0
    assert main(["sync", "served"]) == 2
    out, err = capsys.readouterr()
    assert err.count("Cannot log") == 1 and "credentials are never stored" in err
    assert "s3cret" not in out + err
    assert not [file for file in Path("served").iterdir() if b"s3cret" in file.read_bytes()]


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


def test_a_locked_store_costs_one_warning_and_sync_catches_up(moved, capsys):
    with closing(sqlite3.connect("mlflow.db", isolation_level=None)) as rival:
        rival.execute("BEGIN EXCLUSIVE")
        assert main([*SCIPY, "out=late", "seed=0,1"]) == 0
    assert capsys.readouterr().err.count("database is locked") == 1
    Path("late").rename("renamed")
    assert main(["sync", "renamed"]) == main(["sync", "renamed"]) == 0
    assert re.findall(r"Logged (\d) of 2", capsys.readouterr().out) == ["2", "0"]
    assert len(mlflow_runs()[1]) == 7


def test_other_unusable_stores_cost_one_warning_each(moved, capsys):
    Path("mlruns/0").mkdir(parents=True)
    Path("text.db").write_text("not a database, " * 100)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for uri in (
            "sqlite:///file:mlflow.db?mode=ro&uri=true",
            "sqlite:///text.db",
            "mlruns",
            f"http://127.0.0.1:{silent.getsockname()[1]}",
        ):
            assert main([*SCIPY, "out=new", f"tracking.uri={uri}"]) == 0
            err = capsys.readouterr().err
            assert err.count("Cannot log") == 1 and "gcnbench sync new" in err, uri


def test_sync_completes_a_half_logged_run_in_a_moved_folder(moved):
    with closing(sqlite3.connect("mlflow.db")) as database, database:
        database.execute("UPDATE runs SET status = 'RUNNING'")
        database.execute("DELETE FROM metrics WHERE key = 'loss' AND step > 3")
    shutil.rmtree("mlartifacts")
    Path("mlruns/0").mkdir(parents=True)  # an old file store beside it changes nothing
    assert main(["sync", "out"]) == main(["sync", "oom"]) == 0
    client, runs = mlflow_runs()
    assert sorted(run.info.status for run in runs) == ["FAILED"] + ["FINISHED"] * 4
    counts = [len(client.get_metric_history(run.info.run_id, "loss")) for run in runs]
    assert sorted(counts) == [0, 12, 12, 12, 12]
    assert len(list(Path("mlartifacts").rglob("time_vs_edges.png"))) == 2


def test_a_deleted_experiment_stays_deleted(moved, capsys):
    client, runs = mlflow_runs()
    client.delete_experiment(runs[0].info.experiment_id)
    assert main(["sync", "out"]) == 0
    assert "was deleted" in capsys.readouterr().err
    assert len(mlflow_runs(experiment="gcnbench-2")[1]) == 4


def test_a_kill_while_creating_the_store_then_two_sweeps_at_once():
    killed = start(*SCIPY)
    wait_for(lambda: Path("mlflow.db.new").exists() and Path("mlflow.db.new").stat().st_size)
    killed.kill()
    killed.communicate()
    assert not Path("mlflow.db").exists()
    rivals = [start(*SCIPY, "seed=0,1", f"out={name}") for name in "ab"]
    for rival in rivals:
        _, err = rival.communicate(timeout=300)
        assert rival.returncode == 0 and "Cannot log" not in err
    assert [run.info.status for run in mlflow_runs()[1]] == ["FINISHED"] * 4


def test_tracking_can_be_turned_off():
    assert len(sweep("engine=scipy")) == 1 and not list(Path().glob("ml*"))
