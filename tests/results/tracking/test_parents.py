"""The run above each sweep, and what its cases show, in a real SQLite store."""

import json
import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest

from gcnbench.cli.main import main
from gcnbench.results.tracking.connection import Connection
from gcnbench.results.tracking.descriptions import LAST_LINE, of_sweep
from gcnbench.results.tracking.figure import time_figure
from gcnbench.results.tracking.links import Links
from gcnbench.results.tracking.overview import overview_of
from gcnbench.results.tracking.tracker import Tracker
from gcnbench.results.uris import choose_tracking
from tests.helpers import MIB, made_up, mlflow_runs, store
from tests.results.tracking.stores import (
    NOTE,
    families,
    files_of,
    report_and_sync,
    sweep_runs,
)

pytestmark = pytest.mark.usefixtures("in_process", "undrawn")


def case(nodes=1000, day=1, sweep="a", **fields):
    finished = f"2025-01-{day:02}T00:00:00.000+00:00"
    return made_up(nodes, 2 * nodes, sweep_id=sweep, finished=finished, **fields)


def log(folder, results):
    """As a sweep does, without its report."""
    with Tracker(choose_tracking(), pytest.fail, Path(store(folder, results))) as tracker:
        tracker.log(results)
    return {run.info.run_name: run.data for run in mlflow_runs()[1]}


def page():
    with Connection(choose_tracking(), pytest.fail) as connection:
        return connection.call("page")


def test_a_sweep_is_named_by_its_name_and_its_folder(empty_store):
    names = {
        "my graphs": ("my graphs", "my_graphs-20250101-120000"),
        "smoke-before": ("smoke", "smoke-before"),
        "before (smoke)": ("smoke", "before"),
        "before": ("sweep", "a/before"),
        "caf": (None, "caf\udce9\n"),
    }
    Path("a").mkdir()
    for number, (name, folder) in enumerate(names.values()):
        log(folder, [case(sweep=str(number), config={"name": name})])
    assert sweep_runs().keys() == names.keys()


def test_sweeps_get_names_of_their_own_and_the_link_opens_the_newest(empty_store, capsys):
    stopped = case(5000, status="oom", phase="train", error="over the 4 GiB allowed")
    report_and_sync("a/out", [case(), stopped])
    report_and_sync("b/out", [case(day=2, sweep="b")])
    assert "this sweep is named out (test) #2." in capsys.readouterr().out
    assert families() == {
        "out (test)": ["fused 1k/2k", "oom in train: fused 5k/10k"],
        "out (test) #2": ["fused 1k/2k"],
    }
    first, second = (sweep_runs()[name] for name in ("out (test)", "out (test) #2"))
    assert f"/runs/{second.info.run_id}/artifacts/overview.png?" in page()
    row = "| fused at 5k nodes, 10k edges | oom in train | over the 4 GiB allowed |"
    assert row in first.data.tags[NOTE]

    client, (run, *_) = mlflow_runs()
    found = client.search_runs(
        [run.info.experiment_id], "tags.sweep = 'out (test)' AND tags.status = 'oom'"
    )
    assert [run.data.tags["phase"] for run in found] == ["train"]

    client.set_tag(first.info.run_id, NOTE, first.data.tags[NOTE] + "\n\nMy *own* note")
    report_and_sync("a/out", [case(), case(5000, day=3)])
    assert f"/runs/{first.info.run_id}/artifacts/overview.png?" in page()
    assert families()["out (test)"] == ["fused 1k/2k", "fused 5k/10k"]
    description = sweep_runs()["out (test)"].data.tags[NOTE]
    assert description.endswith(f"{LAST_LINE}\n\nMy *own* note") and "oom" not in description


def shown(run):
    return run.info.status, run.data.tags[NOTE], set(files_of(run))


def test_a_resumed_sweep_says_nothing_of_its_earlier_end_and_sync_brings_it_up_to_date(empty_store):
    report_and_sync("out", [case()])
    (parent,) = sweep_runs().values()
    state, note, files = shown(parent)
    assert state == "FINISHED" and "Memory never ran out" in note and "report.html" in files
    mlflow_runs()[0].log_text(parent.info.run_id, "mine", "notes.md")

    results = [case(), case(5000, day=2, status="oom", phase="train")]
    with Tracker(choose_tracking(), pytest.fail, Path(store("out", results))) as tracker:
        tracker.begin("a")
        for logged in [], results:
            tracker.log(logged)
            state, note, files = shown(sweep_runs()["out (test)"])
            assert (state, files) == ("RUNNING", {"notes.md"})
            assert "is running" in note and "Memory" not in note
    state, note, files = shown(sweep_runs()["out (test)"])
    assert (state, files) == ("KILLED", {"notes.md"})
    assert "stopped before its last case" in note and "Memory" not in note
    assert f"/runs/{parent.info.run_id}?" in page()

    assert main(["sync", "out"]) == 0
    state, note, _ = shown(sweep_runs()["out (test)"])
    assert state == "KILLED" and "stopped before its last case" in note
    for text in note, files_of(parent)["report.html"].read_text():
        assert "Memory first ran out" in text and "never ran out" not in text
    assert f"/runs/{parent.info.run_id}/artifacts/overview.png?" in page()


def test_warnings_go_with_every_figure_until_the_cases_are_measured_again(empty_store):
    def sweep(day, disturbed):
        engines = ("fused", 0.001), ("torch", 0.316)
        results = [case(day=day, engine=e, seconds=s, disturbed=disturbed) for e, s in engines]
        report_and_sync("out", results)
        return results, sweep_runs()["out (test)"], mlflow_runs()[1]

    results, parent, cases = sweep(1, True)
    before, after = parent.data.tags[NOTE].split("316×")
    assert "warning: disturbed" in before and "Rerun on an idle machine" in after
    assert [run.data.tags["warnings"] for run in (parent, *cases)] == ["disturbed"] * 3
    assert all("**Warning:** disturbed" in run.data.tags[NOTE] for run in cases)
    assert "every case was disturbed" in time_figure(results).warning

    results, parent, cases = sweep(2, False)
    for run in parent, *cases:
        assert "warnings" not in run.data.tags and "warning" not in run.data.tags[NOTE].lower()
    assert not time_figure(results).warning


def test_a_name_holds_what_was_swept_unless_the_user_gave_another(empty_store):
    def run(model, repeat):
        return case(3000, model=model, repeat=repeat, config={"model": {"name": model}})

    with Tracker(choose_tracking(), pytest.fail, Path(store("out", []))) as tracker:
        for repeat, model in product((0, 1), ("gcn", "sage")):
            tracker.log([run(model, repeat)])
    names = [f"fused {model} 3k/6k #{number}" for model in ("gcn", "sage") for number in (1, 2)]
    assert families() == {"out (test)": names}

    client, runs = mlflow_runs()
    client.update_run(min(runs, key=lambda run: run.info.run_name).info.run_id, name="mine")
    report_and_sync("out", [run("gcn", 0), run("gcn", 1)])  # so the model no longer varies
    assert families()["out (test)"] == ["fused 3k/6k #2", *names[2:], "mine"]


def test_the_runs_of_a_long_sweep_get_their_whole_names_at_its_end(empty_store, monkeypatch):
    monkeypatch.setattr("gcnbench.results.tracking.service.NAMED_BESIDE", 1)
    results = [
        case(nodes, seed=nodes // 3000, config={"seed": nodes // 3000})
        for nodes in (1000, 2000, 3000)
    ]
    with Tracker(choose_tracking(), pytest.fail, Path(store("out", results))) as tracker:
        for result in results:
            tracker.log([result])
        assert families() == {"out (test)": ["fused 1k/2k", "fused 2k/4k", "fused seed=1 3k/6k"]}
        tracker.attach(results, [])
    assert families()["out (test)"][:2] == ["fused seed=0 1k/2k", "fused seed=0 2k/4k"]


def test_rows_of_different_code_keep_a_run_each(empty_store):
    def of(day, **code):
        return case(day=day, machine={**case().machine, **code})

    old, new = of(1, gcnbench="0.1.0", commit="abc-dirty"), of(2, gcnbench="0.2.0", source="def")
    report_and_sync("out", [old])
    report_and_sync("out", [old, new])
    report_and_sync("out", [old, of(3, gcnbench="0.2.0", source="def")])
    found = {run.data.tags["code"]: run.data.tags["finished"][:10] for run in mlflow_runs()[1]}
    assert found == {old.code: "2025-01-01", new.code: "2025-01-03"}
    assert families() == {"out (test)": [f"fused gcnbench={r.code} 1k/2k" for r in (old, new)]}
    with Connection(choose_tracking(), pytest.fail, Path("out")) as connection:
        connection.retire([of(3, gcnbench="0.2.0", source="def")])
    assert [run.data.tags["code"] for run in mlflow_runs()[1]] == [old.code]


@pytest.mark.parametrize(
    ("configs", "wanted"),
    [
        ([{"model": {"hidden": n}} for n in (16, 64)], ["hidden=16 1k/2k", "hidden=64 1k/2k"]),
        (
            [{"graph": {"p": n}, "model": {"p": n}} for n in (1, 2)],
            ["graph.p=1 model.p=1 1k/2k", "graph.p=2 model.p=2 1k/2k"],
        ),
    ],
)
def test_names(configs, wanted, empty_store):
    runs = log("out", [case(config=config) for config in configs])
    assert sorted(runs) == [f"fused {name}" for name in wanted]


def test_the_variants_of_a_case_are_told_apart(empty_store):
    configs = {}, {"precision": "bfloat16"}, {"mode": "inference"}, {"engine": {"compile": True}}
    runs = log("out", [case(engine="torch", config=config) for config in configs])
    assert {name: (run.params["precision"], run.params["mode"]) for name, run in runs.items()} == {
        "torch 1k/2k": ("float32", "train"),
        "torch 1k/2k bf16": ("bfloat16", "train"),
        "torch 1k/2k inference": ("float32", "inference"),
        "torch 1k/2k compiled": ("float32", "train"),
    }


def test_sync_replaces_a_parent_that_was_deleted(empty_store):
    report_and_sync("out", [case(), case(2000)])
    (old,), (client, (noted, plain)) = sweep_runs().values(), mlflow_runs()
    client.set_tag(noted.info.run_id, NOTE, noted.data.tags[NOTE] + " Mine.")
    client.delete_run(old.info.run_id)
    assert main(["sync", "out"]) == 0
    (new,) = sweep_runs().values()
    assert families() == {"out (test)": ["fused 1k/2k", "fused 2k/4k"]}
    assert "report.html" in files_of(new)
    assert client.get_run(noted.info.run_id).data.tags[NOTE].endswith(" Mine.")
    assert new.info.run_id in client.get_run(plain.info.run_id).data.tags[NOTE]


def test_time_and_peak_sort_first_and_in_units_that_read_well(empty_store):
    results = [
        case(seconds=0.0125, peak=3.5 * MIB, baseline_cpu_bytes=MIB),
        case(2000, device="cuda", peak_gpu_bytes=7 * MIB),
        case(3000, status="oom"),
    ]
    runs = (run.metrics for run in log("out", results).values())
    on_cpu, on_gpu, failed = sorted(runs, key=lambda metrics: metrics["nodes"])
    assert sorted(on_cpu.items())[:2] == [("Epoch_ms", 12.5), ("Peak_MiB", 3.5)]
    assert on_gpu["Peak_MiB"] == 7 and not {"Epoch_ms", "Peak_MiB"} & failed.keys()


def curves(panel):
    return [list(line.get_xdata()) for line in panel.lines]


def test_inference_has_a_curve_of_its_own():
    inference = [case(nodes, config={"mode": "inference"}) for nodes in (1000, 3000)]
    results = [case(), case(2000), *inference]
    drawn = [curve for panel in time_figure(results).panels for curve in curves(panel)]
    assert sorted(drawn) == [[2000, 4000], [2000, 6000]]


def test_the_figure_of_one_size_is_against_the_swept_key():
    narrow, wide = (case(config={"model": {"hidden": units}}) for units in (16, 64))
    (panel,) = time_figure([narrow, wide]).panels
    assert (panel.get_xlabel(), curves(panel)) == ("model.hidden", [[16, 64]])


def test_the_figure_has_two_panels_in_a_row_and_every_size():
    sizes = range(1000, 43_000, 1000)
    results = [made_up(nodes, density * nodes) for nodes in sizes for density in (2, 8, 32)]
    panels = time_figure(results).panels
    assert [curves(panel) for panel in panels] == [[[d * n for n in sizes]] for d in (2, 8, 32)]
    places = [panel.get_subplotspec() for panel in panels]
    assert [(at.rowspan.start, at.colspan.start) for at in places] == [(0, 0), (0, 1), (1, 0)]
    assert [bool(panel.get_ylabel()) for panel in panels] == [True, False, True]


def test_a_long_description_ends_on_a_whole_row_and_leaves_room_for_notes():
    failed = [case(nodes, status="crashed", error="<>" * 200) for nodes in range(1000, 1200)]
    overview, links = overview_of(failed, []), Links("1")
    for notes in "", "n" * 6000:
        text = of_sweep("f" * 32, links, "FINISHED", overview, notes)
        assert len(text) <= 8000 and text.endswith(f"{LAST_LINE}\n\n{notes}".strip())
        assert "The report has the rest." in text
    assert " |\n\nThe report has the rest." in of_sweep("f" * 32, links, "FINISHED", overview, "")
    assert of_sweep("f" * 32, links, "FINISHED", overview, "n" * 7900) == "n" * 7900


def test_a_profile_is_attached_to_its_case_but_no_file_from_outside_the_folder(empty_store):
    operations = [
        {"name": "aten::mm", "calls": 1200, "seconds": 0.0025, "bytes": 3 * MIB},
        {"name": "a|b", "calls": 1, "seconds": 2e-5, "bytes": None},
    ]
    profiled = case(profile_file="profiles/a.json", profile_operations=operations)
    others = "../secret.json", str(Path("secret.json").resolve()), "profiles/deleted.json"
    unusable = [replace(case(2000 + n), profile_file=file) for n, file in enumerate(others)]
    store("out", [profiled, *unusable])
    Path("out/profiles").mkdir()
    Path("out/profiles/a.json").write_text(json.dumps({"traceEvents": [{"name": "aten::mm"}]}))
    shutil.copy("out/profiles/a.json", "secret.json")
    assert main(["sync", "out"]) == 0
    runs = sorted(mlflow_runs()[1], key=lambda run: run.data.metrics["nodes"])
    files = files_of(runs[0])
    assert files.keys() == {"a.json", "operations.md"}
    assert files["a.json"].read_bytes() == Path("secret.json").read_bytes()
    table = files["operations.md"].read_text()
    assert "| aten::mm | 1,200 | 2.5 ms | 3 MiB |" in table and r"| a\|b | 1 | 20 µs |  |" in table
    assert [files_of(run) for run in runs[1:]] == [{}] * 3
