"""The stores that earlier releases wrote.

`first_release/` has the results of two sweeps of 308b434, and in `store.json` every row that it
added to MLflow's tables for them. Never make these files anew with a later release.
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
from tests.helpers import RELEASES, mlflow_runs
from tests.results.tracking.stores import NOTE, families, files_of, sweep_runs

pytestmark = pytest.mark.usefixtures("in_process", "undrawn")

FIXTURE = Path(__file__).with_name("first_release")


def restore(fixture):
    """Into an empty store."""
    shutil.copytree(fixture, ".", dirs_exist_ok=True)
    with closing(sqlite3.connect("mlflow.db")) as database, database:
        for table, (columns, *rows) in json.loads(Path("store.json").read_text()).items():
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


def test_it_opens_whole_and_sync_only_adds_to_it(empty_store, capsys):
    restore(FIXTURE)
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


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_sync_adds_only_the_runs_that_a_store_lacks(release, empty_store, capsys):
    restore(release)
    before = contents()
    assert len(before) == 2  # the first case, and the study
    assert main(["sync", "sweep"]) == main(["sync", "study"]) == 0
    printed, after = capsys.readouterr().out, contents()
    assert "Logged 4 of 5" in printed and "Logged 0 of 1" in printed
    assert len(after) == 6 and [len(cases) for cases in families().values()] == [5]
    for run, held in before.items():  # only where its folder is, and what it is called, may change
        lost = {entry[0] for entry in held - after[run]}
        assert lost <= {"folder_inode", "mlflow.runName"}
