"""`limits.disk`, from the command to the stored row."""

import csv
from pathlib import Path

import pytest

from gcnbench import UsageError
from gcnbench.base.resources import JOB_MEMORY, WORKER_BASELINE
from gcnbench.cli.main import main
from tests.harness.runner.sweeps import linux, statuses, sweep, with_faults
from tests.helpers import MIB, case_of, mlflow_runs

pytestmark = pytest.mark.usefixtures("no_report")
SPILLING = "engine=spilling", "limits.disk=1MB"
FIELDS = {"peak_disk_bytes": 1000, "disk_bytes_per_epoch": 3000, "computed_share": 0.25}


def test_only_an_allowed_disk_makes_another_case():
    assert case_of("limits.disk=0").id == case_of().id
    assert "disk" not in case_of().definition()["limits"]
    assert case_of("limits.disk=1GiB").id == case_of("limits.disk=1024MiB").id != case_of().id


@pytest.mark.parametrize("value", ["-1", "auto", "null", "true", "much"])
def test_it_has_to_be_a_size(value):
    with pytest.raises(UsageError, match=rf"limits\.disk={value}: give a size"):
        case_of(f"limits.disk={value}")


def test_the_case_and_its_check_get_the_disk_and_the_row_says_what_was_used(capsys):
    (row,) = sweep(*SPILLING, "cache_dir=here")
    assert {file.name for file in Path("here/spill").iterdir()} == {"True-1000000", "False-1000000"}
    assert {name: row[name] for name in FIELDS} == FIELDS
    assert "0.977 KiB on disk" in capsys.readouterr().out


@pytest.mark.slow
def test_a_job_gets_it_too_and_the_fields_reach_the_csv_and_mlflow():
    sweep(*SPILLING, "cache_dir=here", "hydra/launcher=submitit_local", "tracking.enabled=true")
    assert Path("here/spill/False-1000000").exists() and main(["report", "out"]) == 0
    (row,) = csv.DictReader(Path("out/results.csv").read_text().splitlines())
    _, (run,) = mlflow_runs()
    assert {name: float(row[name]) for name in FIELDS} == FIELDS
    assert {name: run.data.metrics[name] for name in FIELDS} == FIELDS
    assert "on disk" in run.info.run_name


@pytest.mark.slow
def test_an_engine_may_ignore_the_disk_but_not_its_limit():
    (ignoring,) = sweep("limits.disk=1MB")
    assert [ignoring[name] for name in ("status", *FIELDS)] == ["ok", None, None, None]
    over = sweep(*SPILLING, "engine.space=2000000")[-1]
    assert over["status"] == "oom" and "1.91 MiB on disk, over limits.disk" in over["error"]
    wrong = sweep(*SPILLING, "engine.share=2", status=1)[-1]
    assert wrong["status"] == "crashed" and "computed_share" in wrong["error"]


@pytest.mark.slow
def test_a_case_on_disk_is_measured_again_once_there_is_more_memory(monkeypatch):
    words = "engine=spilling", "limits.disk=0,1MB"
    monkeypatch.setenv(JOB_MEMORY, str(WORKER_BASELINE + 300 * MIB))
    in_memory, on_disk = sweep(*words)
    assert sweep(*words) == [in_memory, on_disk]
    monkeypatch.setenv(JOB_MEMORY, str(WORKER_BASELINE + 600 * MIB))
    kept, again = sweep(*words)
    assert kept == in_memory and again["limit_bytes"] > on_disk["limit_bytes"]


@linux
def test_the_pages_of_a_mapped_file_count_as_memory():
    rows = spike, held = with_faults("mapped_spike,mapped_hold", "limits.memory=64MiB")
    assert statuses(rows) == ["ok", "oom"]
    assert spike["peak_cpu_bytes"] > 38 * MIB and held["error"].startswith("stopped at")
