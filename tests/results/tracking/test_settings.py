"""MLflow's own variables, its rules for names, and a stand-in for Databricks."""

import json
import os
import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from mlflow import MlflowClient

from gcnbench.cli.main import main
from gcnbench.harness.runner.planning import make_plan
from gcnbench.results.tracking.connection import Connection
from gcnbench.results.tracking.tracker import Tracker
from gcnbench.results.uris import Tracking, choose_tracking
from tests.helpers import made_up, mlflow_runs, store
from tests.results.tracking.stores import sweep_runs

pytestmark = pytest.mark.usefixtures("in_process", "undrawn")

URI = "sqlite:///mlflow.db"
FINISHED = "2025-01-01T00:00:00.000+00:00"


def result(nodes=1000, **fields):
    return made_up(nodes, **{"sweep_id": "abc", "finished": FINISHED, **fields})


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("MLFLOW_EXPERIMENT_", "DATABRICKS_")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def template(tmp_path_factory, store_template):
    file = shutil.copy(store_template, tmp_path_factory.mktemp("template") / "mlflow.db")
    artifacts = (file.parent / "artifacts").as_uri()
    assert MlflowClient(f"sqlite:///{file}").create_experiment("team", artifacts) == "1"
    return file


@pytest.fixture
def team_store(template):
    shutil.copy(template, "mlflow.db")


def test_a_key_comes_before_the_variables_and_they_before_what_a_sweep_used(monkeypatch):
    def planned(*keys):
        plan = make_plan(keys)
        return plan.settings.tracking, plan.cases[0].config["tracking"]["experiment"]

    assert planned() == (Tracking(URI, "gcnbench"), "gcnbench")
    by_id = Tracking(URI, None, "7")
    assert choose_tracking(earlier=by_id) == by_id
    assert choose_tracking("sqlite:///b.db", earlier=by_id).experiment == "gcnbench"
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "team")
    assert planned() == (Tracking(URI, "team"), "team")
    assert choose_tracking(earlier=by_id) == Tracking(URI, "team")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "7")
    assert planned("tracking.experiment=gcnbench") == (Tracking(URI, "gcnbench"), "gcnbench")


def test_an_experiment_named_by_its_id(team_store, monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "1")
    store("out", [result(config={"tracking": make_plan([]).cases[0].config["tracking"]})])
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "other")
    assert main(["sync", "out"]) == 2
    assert "is 'team', but MLFLOW_EXPERIMENT_NAME is 'other'" in capsys.readouterr().err
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME")
    monkeypatch.delenv("MLFLOW_EXPERIMENT_ID")
    assert main(["sync", "out"]) == 0
    with Connection(choose_tracking(), pytest.fail) as connection:  # as `ui` opens it
        assert connection.call("page") is None
    client, runs = mlflow_runs(experiment="team")
    assert len(runs) == 1 and client.get_experiment_by_name("gcnbench") is None


def test_escapes_in_a_sqlite_uri_and_asynchronous_logging(monkeypatch):
    monkeypatch.setenv("MLFLOW_ENABLE_ASYNC_LOGGING", "true")
    store("out", [result()])
    assert main(["sync", "out", "tracking.uri=sqlite:///my%20runs/mlflow.db"]) == 0
    assert sorted(os.listdir()) == ["my runs", "out"]
    client, (run,) = mlflow_runs("my runs/mlflow.db")
    (parent,) = sweep_runs("my runs/mlflow.db").values()
    assert parent.data.tags["figures"] == "attached" and run.data.metrics["edges"] == 2000
    files = {file.path for file in client.list_artifacts(parent.info.run_id)}
    assert {"overview.png", "report.md"} <= files and not Path("out/report.md").exists()


def test_odd_keys_are_mended_and_a_refused_case_costs_only_itself(team_store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRUNCATE_LONG_VALUES", "false")
    options = {"a(b)": 1, "a[b]": 2, "a_b_": 3, "x//y": 4, "k" * 300: 5, "long": "v" * 9000}
    odd = result(config={"engine": options, "out": "caf\udce9"}, machine={"gpu #": 0})
    refused = [result(nodes, finished="yesterday") for nodes in (2000, 3000)]
    diverged = result(
        4000, status="diverged", implementation="layered", code_hash="c0de", machine={"blas": "MKL"}
    )
    warnings = []
    with Tracker(Tracking(URI, "team"), warnings.append, Path(store("out", []))) as tracker:
        for one in odd, *refused, diverged, result(5000):
            tracker.log([one])
        assert len(mlflow_runs(experiment="team")[1]) == 3
        tracker.retire([result(5000)])
    assert len(warnings) == 1 and refused[0].case_id in warnings[0] and "yesterday" in warnings[0]
    assert "gcnbench sync out" in tracker.hint()
    first, last = sorted(mlflow_runs(experiment="team")[1], key=lambda r: r.data.metrics["nodes"])
    keys = "a_b_-2", "a_b_-3", "a_b_", "x__y", "k" * 233
    assert [first.data.params[f"engine.{key}"] for key in keys] == list("12345")
    assert first.data.params["out"] == r"caf\udce9" and first.data.tags["machine.gpu _"] == "0"
    tags = [last.data.tags[key] for key in ("implementation", "code_hash", "machine.blas")]
    assert tags == ["layered", "c0de", "MKL"] and last.info.status == "KILLED"


class Workspace(BaseHTTPRequestHandler):
    """Takes only paths as names of experiments, and no run named `refused`."""

    def answer(self):
        url, size = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
        call = url.path.removeprefix("/api/2.0/mlflow/")
        body = json.loads(self.rfile.read(size) or "{}") | dict(parse_qsl(url.query))
        self.server.calls.append((call, body))
        name = body.get("experiment_name") or body.get("name") or "/"
        info = {
            "run_id": "r1",
            "experiment_id": "5",
            "artifact_uri": Path("files").absolute().as_uri(),
        }
        status, reply = {
            "experiments/get-by-name": (404, {"error_code": "RESOURCE_DOES_NOT_EXIST"}),
            "experiments/create": (200, {"experiment_id": "5"}),
            "experiments/get": (200, {"experiment": {"experiment_id": "5"}}),
            "runs/create": (200, {"run": {"info": info}}),
            "runs/get": (200, {"run": {"info": info}}),
            "runs/update": (200, {"run_info": info}),
        }.get(call, (200, {}))
        if not name.startswith("/") or body.get("run_name", "").startswith("refused"):
            status, reply = 400, {"error_code": "INVALID_PARAMETER_VALUE", "message": "bad name"}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


def test_databricks_gets_a_path_as_the_name(monkeypatch, capsys):
    store("out", [replace(result(), engine="refused"), result(2000)])
    with HTTPServer(("127.0.0.1", 0), Workspace) as server:
        server.calls = []
        monkeypatch.setenv("DATABRICKS_HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DATABRICKS_TOKEN", "made-up")
        monkeypatch.setenv("DATABRICKS_CONFIG_FILE", "absent")
        monkeypatch.setenv("MLFLOW_ENABLE_DB_SDK", "false")  # which looks for other credentials
        threading.Thread(target=server.serve_forever).start()
        try:
            assert main(["sync", "out", "tracking.uri=databricks"]) == 2
            assert main(["ui", "tracking.uri=databricks"]) == 0
        finally:
            server.shutdown()
    out, err = capsys.readouterr()
    assert "Logged 1 of 2" in out and "its own UI" in out and "bad name" in err, err
    calls = dict(server.calls)
    assert calls["experiments/create"]["name"] == "/Shared/gcnbench"
    assert calls["runs/update"]["status"] == "FINISHED"
