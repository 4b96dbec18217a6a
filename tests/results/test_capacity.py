"""`gcnbench capacity`, by real runs."""

import json
from pathlib import Path

import pytest

import gcnbench
from gcnbench.cli.main import main
from gcnbench.harness.runner.machine import describe_code
from tests.helpers import MIB, PLUGINS, UNTRACKED, case_of, made_up, mlflow_runs, rows, store

pytestmark = pytest.mark.usefixtures("undrawn")


def bracketed(entry, density):
    """Whether both ends of the entry are stored probes, within 5% of each other."""
    low, high = entry["largest_ok_nodes"], entry["smallest_oom_nodes"]
    status = {
        row["nodes"]: row["status"] for row in rows() if row["edges"] == density * row["nodes"]
    }
    ends = status[low], status[high], len(status)
    return low < high <= 1.05 * low and ends == ("ok", "oom", entry["probes"])


@pytest.mark.slow
def test_a_search_brackets_the_limit_and_is_not_run_twice():
    words = "engine=scipy", "limits.memory=64MiB", "graph.nodes=3e4", "threads=1", "out=out"
    assert main(["capacity", *words, UNTRACKED]) == 0
    (entry,), probes = json.loads(Path("out/capacity.json").read_text()), rows()
    assert entry["engine"] == "scipy" and bracketed(entry, 2)
    again = gcnbench.capacity(*words, UNTRACKED)
    assert [vars(found) for found in again] == [entry] and rows() == probes


@pytest.mark.slow
def test_the_default_engine_at_two_densities_with_every_probe_tracked():
    words = "capacity", "limits.memory=64MiB", "graph.edges_per_node=2,20", "threads=1", "out=out"
    assert main(words) == 0
    sparse, dense = json.loads(Path("out/capacity.json").read_text())
    assert sparse["engine"] == "fused" and bracketed(sparse, 2) and bracketed(dense, 20)
    assert 64 * MIB / 384 > sparse["largest_ok_nodes"] > dense["largest_ok_nodes"] > 64 * MIB / 800
    assert len(mlflow_runs()[1]) == len(rows())
    assert Path("out/frontier.png").read_text().startswith("Limit: 64 MiB.")


def test_capacity_stops_at_a_crash():
    assert (
        main(["capacity", PLUGINS, UNTRACKED, "engine=faulty", "engine.fault=raise", "out=o"]) == 1
    )
    (entry,) = json.loads(Path("o/capacity.json").read_text())
    assert (entry["largest_ok_nodes"], entry["stopped_by"], entry["probes"]) == (None, "crashed", 1)


def test_a_second_search_keeps_the_entries_of_the_first(capsys):
    def search_with(*words):
        """An engine that lacks its library ends a search at once."""
        words += "engine=absent", "limits.memory=64MiB", "out=out"
        assert main(["capacity", PLUGINS, UNTRACKED, *words]) == 0
        return json.loads(Path("out/capacity.gcnbench.json").read_text())

    Path("out").mkdir()
    Path("out/capacity.json").write_text('{"mine": 1}')
    (first,) = search_with()
    del first["case"]  # as the first release wrote it
    Path("out/capacity.gcnbench.json").write_text(json.dumps([first]))
    both = search_with("model.hidden=8")
    assert [entry["settings"] for entry in both] == [
        {"graph.edges_per_node": 2, "model.hidden": hidden} for hidden in (32, 8)
    ]
    assert search_with("limits.seconds=7200", "graph.nodes=100") == both
    assert Path("out/capacity.json").read_text() == '{"mine": 1}'
    assert "capacity.json is not as gcnbench wrote it" in capsys.readouterr().err


def test_capacity_stops_where_the_model_diverges(capsys):
    words = UNTRACKED, "limits.memory=64MiB", "threads=1", "out=out"
    start = case_of(*words, "train.epochs=3")
    diverged = made_up(5000, 10_000, status="diverged", case_id=start.id, machine=describe_code())
    store("out", [diverged])
    assert main(["capacity", *words]) == 0
    (entry,) = json.loads(Path("out/capacity.json").read_text())
    assert (entry["stopped_by"], entry["smallest_oom_nodes"]) == ("diverged", None)
    assert "Lower train.lr" in capsys.readouterr().err
