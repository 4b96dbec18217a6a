"""capacity, predict and compare."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gcnbench
from gcnbench.cli.main import main
from gcnbench.config.planning import make_capacity_plan
from gcnbench.results.analysis.bracket import Bracket
from gcnbench.results.analysis.points import make_points
from gcnbench.results.analysis.scaling import memory_rates, time_exponent
from tests.helpers import MIB, PLUGINS, UNTRACKED, made_up, mlflow_runs, rows, store, sweep


def search(share_of_limit, start=5000):
    bracket, nodes, probes = Bracket(lambda nodes: 3 * nodes, 5, 2**31 - 1), start, 0
    while nodes is not None:
        share, probes = share_of_limit(nodes), probes + 1
        bracket.fits(nodes, share) if share <= 1 else bracket.runs_out(nodes)
        nodes = bracket.next_probe()
    return bracket.largest_ok, bracket.smallest_oom, probes


@given(st.integers(10, 10**8), st.floats(0, 0.05))
def test_linear_memory_is_bracketed_in_eight_probes(capacity, fixed):
    low, high, probes = search(lambda nodes: fixed + (1 - fixed) * nodes / (capacity + 0.5))
    assert low <= capacity < high <= max(1.05 * low, low + 1) and probes <= 8


@given(st.integers(10, 10**7), st.floats(0.2, 3), st.integers(0, 99))
def test_bent_and_noisy_memory_is_bracketed_too(capacity, power, seed):
    rng = np.random.default_rng(seed)
    low, high, probes = search(lambda nodes: (nodes / capacity) ** power * rng.uniform(0.9, 1.1))
    assert low < high <= max(1.05 * low, low + 1) and probes <= 20


def test_the_search_ends_at_either_extreme():
    assert search(lambda nodes: 2)[:2] == (None, 5)
    assert search(lambda nodes: 0)[:2] == (2**31 - 1, None)


def test_capacity_by_real_runs():
    words = "capacity", "limits.memory=64MiB", "graph.edges_per_node=2,20", "threads=1", "out=out"
    assert main(words) == 0
    sparse, dense = found = json.loads(Path("out/capacity.json").read_text())
    probes = rows()
    for entry, density in zip(found, (2, 20), strict=True):
        low, high = entry["largest_ok_nodes"], entry["smallest_oom_nodes"]
        status = {
            row["nodes"]: row["status"] for row in probes if row["edges"] == density * row["nodes"]
        }
        assert entry["engine"] == "fused" and low < high <= 1.05 * low
        assert (status[low], status[high], len(status)) == ("ok", "oom", entry["probes"])
    assert 64 * MIB / 384 > sparse["largest_ok_nodes"] > dense["largest_ok_nodes"] > 64 * MIB / 800
    assert len(mlflow_runs()[1]) == len(probes) and Path("out/frontier.png").exists()
    again = gcnbench.capacity(*words[1:], UNTRACKED)
    assert [vars(entry) for entry in again] == found and rows() == probes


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
    words = UNTRACKED, "threads=1", "out=out"
    (start,) = make_capacity_plan(words).cases
    store("out", [made_up(5000, 10_000, status="diverged", case_id=start.case.id)])
    assert main(["capacity", *words]) == 0
    (entry,) = json.loads(Path("out/capacity.json").read_text())
    assert (entry["stopped_by"], entry["smallest_oom_nodes"]) == ("diverged", None)
    assert "Lower train.lr" in capsys.readouterr().err


def linear(densities=(2, 8), exponent=1, **fields):
    return [
        made_up(
            n, n * k, (1e-7 * n + 2e-8 * n * k) ** exponent, MIB + 400 * n + 8 * n * k, **fields
        )
        for n in (2000, 20_000, 60_000, 200_000)
        for k in densities
    ]


def test_scaling_recovers_known_rates():
    assert memory_rates(make_points(linear())) == pytest.approx((400, 8))
    assert memory_rates(make_points(linear(densities=[2]))) is None
    assert time_exponent(make_points(linear(exponent=1.2))) == pytest.approx((1.2, 1.2, 1.2))
    assert main(["report", store("out", linear())]) == 0
    assert "| fused | 400.0 | 8.0 | 1.00 (1.00 – 1.00) |" in Path("out/report.md").read_text()


@pytest.mark.parametrize(("memory", "fits"), [("2GB", True), ("0.5GB", False), ("0.88GB", None)])
def test_predict_recovers_a_linear_law_and_stores_nothing(memory, fits, capsys):
    words = (
        "predict",
        store("out", linear()),
        "--nodes",
        "2e6",
        "--edges",
        "10M",
        "--memory",
        memory,
    )
    assert main([*words, "--json"]) == 0
    (found,) = json.loads(capsys.readouterr().out)
    assert (found["engine"], found["fits"], found["extrapolation"]) == ("fused", fits, 10)
    assert found["peak_bytes"] == pytest.approx(881e6, rel=0.01)
    assert found["epoch_seconds"] == pytest.approx(0.4, rel=0.35)
    assert found["peak_bytes_low"] < 881e6 < found["peak_bytes_high"]
    assert found["epoch_seconds_low"] < 0.4 < found["epoch_seconds_high"]
    assert main(words) == 0 and "10×" in capsys.readouterr().out
    assert [file.name for file in Path("out").iterdir()] == ["results.jsonl"]


def test_intervals_widen_with_distance_and_with_noise():
    def width(results, nodes):
        (found,) = gcnbench.predict(results, nodes, 4 * nodes)
        return found.epoch_seconds_high / found.epoch_seconds_low

    noisy = [
        replace(result, epoch_median_seconds=result.epoch_median_seconds * factor)
        for result, factor in zip(linear(), [1.5, 0.6, 0.7, 1.4] * 2, strict=True)
    ]
    assert width(linear(), 10**5) < width(linear(), 10**6) < width(linear(), 10**8)
    assert width(linear(), 10**6) < width(noisy, 10**6)


@pytest.mark.parametrize(
    ("results", "words", "message"),
    [
        (linear(densities=[2]), "", "cannot separate nodes from edges"),
        ([made_up(1000, edges) for edges in (2000, 4000, 8000, 16000)], "", "cannot separate"),
        (linear() + linear(machine={"cpu": "Other"}), "", "mix machines"),
        (linear(), "--nodes 3", "no simple graph"),
        (linear(), "--nodes 1.5", "--nodes 1.5: give a whole number"),
        (linear(), "--memory lots", "--memory lots"),
    ],
)
def test_predict_refuses(results, words, message, capsys):
    assert (
        main(["predict", store("out", results), "--nodes=1e6", "--edges=1e6", *words.split()]) == 2
    )
    assert message in capsys.readouterr().err


def repeated(seconds, peak=100 * MIB, scatter=(0.98, 1, 1.02), **fields):
    return [
        made_up(seconds=seconds * f, peak=peak, repeat=n, **fields) for n, f in enumerate(scatter)
    ]


@pytest.mark.parametrize(
    ("new", "words", "status", "text"),
    [
        (repeated(1.05), "", 0, "1.05 (1.00 – 1.10)"),
        (repeated(1.05), "--threshold 2%", 1, "slower"),
        (repeated(1.3), "", 1, "1.30 (1.24 – 1.36)"),
        (repeated(1.3, scatter=(0.6, 1, 1.7)), "", 0, "Unstable"),
        (repeated(1.3, scatter=[1]), "", 1, "no interval"),
        (repeated(0.5), "", 0, "0.50"),
        (repeated(1, peak=130 * MIB), "", 1, "more memory"),
        (repeated(1, status="oom"), "", 1, "ok -> oom"),
        (repeated(1, status="diverged"), "", 1, "now diverged"),
        (repeated(1) + repeated(1, engine="torch"), "", 0, "Only in NEW: torch"),
        (repeated(1, machine={"cpu": "Other"}), "", 0, "The machines differ"),
        (repeated(1.3, config={"engine": {"python": "other"}}), "", 1, "slower"),
        (repeated(1, config={"threads": 7}), "", 2, "no case is in both"),
        (repeated(1), "--threshold 10", 2, "such as 15%"),
    ],
)
def test_compare(new, words, status, text, capsys):
    folders = store("old", repeated(1)), store("new", new)
    assert main(["compare", *folders, *words.split()]) == status
    assert text in "".join(capsys.readouterr())


def test_a_slowdown_under_noise_shows_in_the_quickest_epochs():
    def noisy(quiet, medians):
        results = [made_up(seconds=median, repeat=k) for k, median in enumerate(medians)]
        return [replace(r, epoch_seconds=[quiet, *r.epoch_seconds]) for r in results]

    old, medians = noisy(0.01, (0.03, 0.015, 0.02)), (0.015, 0.02, 0.03)
    assert gcnbench.compare(old, noisy(0.011, medians)) == []
    assert gcnbench.compare(old, noisy(0.013, medians)) == ["fused at 1k nodes, 2k edges: slower"]
    one_lucky = [old[0], *noisy(0.013, medians)[1:]]
    assert gcnbench.compare(one_lucky, noisy(0.013, medians)) == []


def test_a_real_sweep_matches_itself():
    sweep("engine=scipy", "repeats=2")
    results = gcnbench.load_results("out")
    slower = [replace(r, status="timeout") for r in results]
    assert gcnbench.compare(results, results) == []
    assert gcnbench.compare(results, slower) == ["scipy at 300 nodes, 600 edges: now timeout"]
