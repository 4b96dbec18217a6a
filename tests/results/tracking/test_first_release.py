"""A store that release 308b434 wrote.

`first_release/` has the results of two of its sweeps, and in `store.json` every row that it added
to MLflow's tables for them. Never make these files anew with a later release.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from gcnbench.cli.main import main
from gcnbench.results.tracking.connection import Connection
from gcnbench.results.uris import choose_tracking
from tests.helpers import mlflow_runs
from tests.results.tracking.stores import NOTE, families, files_of, sweep_runs

pytestmark = pytest.mark.usefixtures("in_process", "undrawn")

FIXTURE = Path(__file__).with_name("first_release")


@pytest.fixture
def old_store(empty_store):
    for folder in "first", "second":
        shutil.copytree(FIXTURE / folder, folder)
    with closing(sqlite3.connect("mlflow.db")) as database, database:
        for table, (columns, *rows) in json.loads((FIXTURE / "store.json").read_text()).items():
            names, marks = ", ".join(columns), ", ".join("?" * len(columns))
            database.executemany(f"INSERT INTO {table} ({names}) VALUES ({marks})", rows)


def contents():
    client, runs = mlflow_runs()
    return {
        run.info.run_id: {
            *((key, "tag", value) for key, value in run.data.tags.items()),
            *((key, "param", value) for key, value in run.data.params.items()),
            *(
                (key, metric.step, metric.value)
                for key in run.data.metrics
                for metric in client.get_metric_history(run.info.run_id, key)
            ),
            (run.info.status, run.info.start_time, run.info.end_time),
        }
        for run in runs
    }


def ask(method):
    with Connection(choose_tracking(), pytest.fail) as connection:
        return connection.call(method)


def test_it_opens_whole_and_sync_only_adds_to_it(old_store, capsys):
    before = contents()
    assert ask("page").startswith("/#/experiments/1/runs?") and ask("guide") == {
        "unnested": "second"
    }
    assert contents() == before and len(before) == 3

    Path("second").rename("renamed")  # so that nothing in its runs names it
    for folder in "first", "renamed":
        assert main(["report", folder]) == main(["sync", folder]) == 0
    assert capsys.readouterr().out.count("Logged 0 of") == 2
    after = contents()
    assert after.keys() == before.keys() and all(before[run] < after[run] for run in before)
    assert families() == {
        "first": ["scipy 100k/200k", "scipy 300/600"],
        "renamed": ["scipy 300/600"],
    }
    assert all("time_vs_edges.png" in files_of(run) for run in sweep_runs().values())
    assert sweep_runs()["renamed"].info.run_id in ask("page")
    client, (ok, oom, _) = mlflow_runs()
    assert ok.data.metrics["Epoch_ms"] == 1000 * ok.data.metrics["epoch_median_seconds"]
    assert oom.data.tags[NOTE].startswith(f"**oom in {oom.data.tags['phase']}**")
    assert not [key for key in client.get_experiment("1").tags if "sharedViewState" in key]

    assert main(["sync", "first"]) == main(["sync", "renamed"]) == 0
    assert contents() == after and len(sweep_runs()) == 2
