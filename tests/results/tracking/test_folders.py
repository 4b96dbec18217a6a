"""Folders that are copied, renamed or synced from elsewhere, against a real SQLite store."""

import json
import shutil
import sqlite3
from contextlib import chdir, closing
from dataclasses import replace
from pathlib import Path

import pytest

from gcnbench.cli.main import main
from gcnbench.results.report.output import our_files
from gcnbench.results.tracking.connection import Connection
from gcnbench.results.tracking.sync import find_store
from gcnbench.results.tracking.tracker import NOTE, Tracker, note_store
from gcnbench.results.uris import Tracking
from tests.helpers import QUICK, made_up, mlflow_runs, rows, store
from tests.results.tracking.conftest import ChildInThread
from tests.results.tracking.stores import PARENT, files_of, sweep_runs

pytestmark = pytest.mark.usefixtures("in_process", "undrawn")

HERE = Tracking("sqlite:///mlflow.db", "gcnbench")
CONFIG = {"out": "out", "tracking": {"enabled": True, **vars(HERE)}}


def day(number):
    return f"2025-01-{number:02}T00:00:00.000+00:00"


A, B = (
    made_up(nodes, config=CONFIG, sweep_id="abc", finished=day(number))
    for number, nodes in enumerate([1000, 2000], 1)
)
STUDY = {
    "study": "karate",
    "id": "def",
    "finished": day(1),
    "title": "Karate",
    "command": "gcnbench study karate",
    "quick": False,
    "machine": {"libraries": {}},
    "notes": {},
    "charts": [],
    "configs": [{**CONFIG, **{group: {"name": "x"} for group in ("graph", "model", "engine")}}],
    "rows": [
        {
            "table": "Accuracy",
            "graph": "karate",
            "name": "GCN",
            "mean": 97.0,
            "standard_error": None,
            "runs": 1,
            "published": None,
            "unit": "%",
        }
    ],
}


def again(result, number):
    return replace(result, finished=day(number))


def track(folder, results, report=None, retired=(), study=None):
    """What a sweep or a study there asks of MLflow."""
    store(folder, results)
    file = Path(folder, "report.md")
    file.write_text(report or folder)
    with Connection(HERE, pytest.fail, Path(folder)) as connection:
        connection.retire(retired)
        connection.log(results)
        connection.attach(results, [file])
        if study:
            connection.log_study(study, [file])


def logged():
    """The day of each run, and the report that it or its parent holds."""
    found, parents = [], {run.info.run_id: run for run in sweep_runs().values()}
    for run in mlflow_runs()[1]:
        report = files_of(parents.get(run.data.tags.get(PARENT), run)).get("report.md")
        found.append((int(run.data.tags["finished"][8:10]), report and report.read_text()))
    return sorted(found, key=lambda item: item[0])


@pytest.fixture(scope="module")
def template(tmp_path_factory, store_template):
    with chdir(tmp_path_factory.mktemp("template")), pytest.MonkeyPatch.context() as patch:
        patch.setattr("gcnbench.results.tracking.connection.Child", lambda *_, env: ChildInThread())
        shutil.copy(store_template, "mlflow.db")
        track("out", [A, B], study={**STUDY, "finished": day(3)})
        note_store(Path("out"), Path("mlflow.db"))
        return Path.cwd()


@pytest.fixture
def project(template):
    """A copy of a whole project, store and all, whose runs are thus its own."""
    shutil.copytree(template, ".", dirs_exist_ok=True)


def test_nothing_in_a_copy_touches_the_runs_of_the_original(project):
    shutil.copytree("out", "copy")
    track("copy", [again(A, 4)], retired=[B], study={**STUDY, "finished": day(5)})
    original = [(1, "out"), (2, "out"), (3, "out")]
    assert logged() == [*original, (4, "copy"), (5, "copy")]
    track("copy", [again(A, 6)], study={**STUDY, "finished": day(7)})
    assert logged() == [*original, (6, "copy"), (7, "copy")]
    track("out", [again(A, 8)], "later", retired=[B], study={**STUDY, "finished": day(9)})
    assert logged() == [(6, "copy"), (7, "copy"), (8, "later"), (9, "later")]


def test_a_copy_with_nothing_new_gets_no_parent(project):
    shutil.copytree("out", "copy")
    track("copy", [A, B])
    assert logged() == [(1, "out"), (2, "out"), (3, "out")] and list(sweep_runs()) == ["out (test)"]


def test_a_renamed_folder_keeps_its_runs_from_a_copy_in_its_place(project):
    track("out", [A, B])
    Path("out").rename("renamed")
    shutil.copytree("renamed", "out")
    track("out", [again(A, 4), B], "copy")
    assert logged() == [(1, "out"), (2, "out"), (3, "out"), (4, "copy")]
    track("renamed", [A, again(B, 5)])
    assert logged() == [(1, "renamed"), (3, "out"), (4, "copy"), (5, "renamed")]


def test_runs_without_a_folder_tag_belong_to_the_folder_that_out_names(project):
    with closing(sqlite3.connect("mlflow.db")) as database, database:
        database.execute("DELETE FROM tags WHERE key LIKE 'folder%'")
        database.execute("UPDATE runs SET lifecycle_stage = 'deleted' WHERE name = 'out (test)'")
    shutil.copytree("out", "copy")
    track("copy", [again(A, 4), B], study={**STUDY, "finished": day(3)})
    # The copy gives a run without a parent its own, until the owner takes the run back.
    assert logged() == [(1, None), (2, "copy"), (3, "out"), (4, "copy")]
    track("out", [A, B])
    assert logged() == [(1, "out"), (2, "out"), (3, "out"), (4, "copy")]
    track("out", [A, again(B, 5)], study={**STUDY, "finished": day(6)})
    assert logged() == [(1, "out"), (4, "copy"), (5, "out"), (6, "out")]


def test_sync_from_another_folder_reaches_the_store_of_the_sweep(
    project, no_report, tmp_path, capsys
):
    assert main([*QUICK, "engine=scipy", "out=real"]) == 0
    store("real", [replace(A, sweep_id=rows("real")[0]["sweep_id"], finished=day(4))])
    Path("elsewhere").mkdir()
    Path("real").rename("elsewhere/moved")
    with chdir("elsewhere"):
        assert main(["sync", "moved"]) == 0
        assert main(["ui"]) == 2 and not list(Path().glob("ml*"))
    out, err = capsys.readouterr()
    assert f"Logged 1 of 1 results to sqlite:///{tmp_path / 'mlflow.db'}." in out
    assert f"no store at {tmp_path / 'elsewhere/mlflow.db'}" in err
    assert len(logged()) == 5


def test_sync_makes_no_second_store_for_one_that_it_cannot_find(capsys):
    store("far", [A])
    Path("study").mkdir()
    Path("study/study.json").write_text(json.dumps(STUDY))
    assert main(["sync", "far"]) == main(["sync", "study"]) == 2
    assert capsys.readouterr().err.count("name that store with tracking.uri=") == 2
    assert not list(Path().rglob("mlflow.db*"))


def test_finding_the_store(template, tmp_path):
    def found(folder, typed, identity="abc"):
        return find_store(Path(folder), Path("mlflow.db"), typed, identity)

    shutil.copytree(template, "project")
    own = tmp_path / "project/mlflow.db"
    assert found("project/out", "out") == own  # and not the original's, which the note names
    Path("project/out", NOTE).unlink()
    Path("mlflow.db").write_text("another store")
    assert found("project/out", "out") == found("project/out", "/was/out") == own
    assert found("project/out", "out", "never logged") == own
    assert found("project/out", "/was/out", "never logged") is None
    own.unlink()
    assert found("project/out", "out") is None
    with chdir("project"):
        assert found("out", "out") == own
    note_store(Path("project/out"), own)
    assert found("project/out", "out") == own


def test_a_resume_from_another_folder_says_that_it_starts_a_second_store(template):
    shutil.copytree(template / "out", "out")
    warnings = []
    Tracker(HERE, warnings.append, Path("out"))
    (warning,) = warnings
    assert f"tracking.uri=sqlite:///{template / 'mlflow.db'}" in warning


def test_the_users_own_files_are_no_part_of_the_report(moved):
    def names():
        return {file.name for file in our_files(Path("out"))}

    ours = names() - {"report.md"}
    assert {"report.html", "results.csv", "time_vs_edges.png", "time_vs_edges.svg"} <= ours
    Path("out/report.md").write_text("# My notes")
    Path("out/photo.png").write_text("mine")
    assert names() == ours
    Path("out/.gcnbench-files.json").unlink()  # as in a folder of the first release
    assert names() == ours
