"""A stored result is never passed off as the present one, and one that holds is not rerun."""

import json
import resource
from pathlib import Path

import pytest

from gcnbench.base.resources import JOB_MEMORY, WORKER_BASELINE
from gcnbench.cli.main import main
from tests.harness.runner.sweeps import (
    FAULTY,
    linux,
    start_without_report,
    statuses,
    sweep,
    with_faults,
)
from tests.helpers import (
    MIB,
    UNTRACKED,
    rows,
)

pytestmark = pytest.mark.usefixtures("no_report")


def test_a_changed_config_is_a_new_case_and_repeats_are_added():
    (first,) = sweep()
    assert sweep() == [first]
    assert [row["repeat"] for row in sweep("repeats=2")] == [0, 1]
    assert len({row["case_id"] for row in sweep("train.lr=0.1")}) == 2
    assert main(["report", "out"]) == 0 and "train.lr=0.1" in Path("out/report.md").read_text()


def test_a_crashed_case_is_tried_again_and_replaces_its_row():
    crashed, finished = with_faults("flaky,none", status=1)
    Path("mended").touch()
    kept, retried = with_faults("flaky,none")
    assert kept == finished
    assert (retried["case_id"], retried["status"]) == (crashed["case_id"], "ok")


def test_an_unsupported_case_is_tried_again_only_if_it_lacked_its_library():
    (first,) = sweep("engine=absent")
    (second,) = sweep("engine=absent")
    assert first["error"].startswith("not installed") and second["finished"] > first["finished"]
    refused = {**second, "error": "it has no such model"}
    Path("out/results.jsonl").write_text(json.dumps(refused) + "\n")
    assert sweep("engine=absent") == [refused]


def test_redo_measures_again_under_the_same_id():
    (first,) = sweep()
    (second,) = sweep("redo=true")
    assert second["case_id"] == first["case_id"] and second["finished"] > first["finished"]
    assert sweep() == [second]


@linux
def test_an_oom_is_retried_with_what_it_skipped_once_there_is_more_room(monkeypatch):
    words = "engine=faulty", "engine.fault=spike", "graph.nodes=300,400"
    monkeypatch.setenv(JOB_MEMORY, str(WORKER_BASELINE + 150 * MIB))
    starved = sweep(*words)
    assert statuses(starved) == ["oom", "skipped"]
    assert sweep(*words) == starved
    monkeypatch.delenv(JOB_MEMORY)
    assert statuses(sweep(*words)) == ["ok", "ok"]


def test_an_oom_under_the_limit_that_was_asked_for_stands():
    words = "engine=faulty", "engine.fault=spike", "limits.memory=100MiB", "graph.nodes=300,400"
    first = sweep(*words)
    assert statuses(first) == ["oom", "skipped"]
    assert sweep(*words) == first


@linux
@pytest.mark.slow
def test_a_ulimit_is_recorded_and_its_oom_is_retried_without_it():
    def ulimit():
        resource.setrlimit(resource.RLIMIT_DATA, (600 * MIB, resource.RLIM_INFINITY))

    limited = *FAULTY, UNTRACKED, "engine.fault=large_spike"
    assert start_without_report(*limited, preexec_fn=ulimit).wait(120) == 0
    (row,) = rows()
    assert row["status"] == "oom" and 0 < row["limit_bytes"] < 600 * MIB
    assert start_without_report(*limited, preexec_fn=ulimit).wait(120) == 0
    assert rows() == [row]
    assert statuses(with_faults("large_spike")) == ["ok"]


@pytest.mark.slow
def test_more_time_reruns_only_what_timed_out():
    words = "engine=faulty", "engine.fault=none,hang"
    fast, slow = sweep(*words, "limits.seconds=4")
    assert (fast["status"], slow["status"]) == ("ok", "timeout")
    Path("mended").touch()
    kept, again = sweep(*words, "limits.seconds=60")
    assert kept == fast
    assert (again["status"], again["config"]["limits"]["seconds"]) == ("ok", 60)
    assert sweep(*words, "limits.seconds=90") == [kept, again]


def test_a_launcher_keeps_and_redoes_rows_by_the_same_rules():
    jobs = "hydra/launcher=submitit_local"
    (first,) = sweep(jobs, "limits.seconds=100")
    assert sweep(jobs, "limits.seconds=200") == [first]
    (second,) = sweep(jobs, "limits.seconds=200", "redo=true")
    assert second["finished"] > first["finished"]
