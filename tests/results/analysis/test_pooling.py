"""Which rows are pooled, divided and paired, and which are kept apart."""

import re
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import gcnbench
from gcnbench.cli.main import main
from gcnbench.harness.runner.planning import make_plan
from gcnbench.results.record import NO_NODE
from tests.helpers import MIB, made_up, store, sweep
from tests.results.reports import column, leads, report, speedups, table

HOST = {**made_up().machine, "gcnbench": "0.1.0", "libraries": {"numpy": "2.0"}}
UPGRADED = {**HOST, "libraries": {"numpy": "2.1"}}


def labels(results):
    return column(results, "Engine")


def from_file(path, content, **fields):
    return made_up(config={"graph": {"name": "file", "path": path, "content": content}}, **fields)


def grid(**fields):
    sizes = [(n, n * k) for n in (2000, 20_000, 200_000) for k in (2, 8)]
    return [made_up(n, e, 1e-7 * (n + e), MIB + 400 * n + 8 * e, **fields) for n, e in sizes]


@pytest.mark.slow
def test_a_rewired_file_is_another_graph_and_another_path_is_not(no_report, capsys):
    file = Path("e.txt")
    file.write_text("0 1\n1 2\n2 3\n")
    sweep("engine=scipy", "graph.path=e.txt", "out=out")
    Path("out").rename("relative")
    sweep("engine=scipy", f"graph.path={file.resolve()}")
    Path("out").rename("absolute")
    file.write_text("0 1\n0 2\n0 3\n")
    sweep("engine=scipy", "graph.path=e.txt")
    Path("out").rename("rewired")
    relative, absolute, rewired = map(gcnbench.load_results, ("relative", "absolute", "rewired"))
    assert labels(relative + absolute) == ["scipy"] and "copies" not in report(relative + absolute)
    assert gcnbench.compare(relative, [replace(absolute[0], status="oom")]) != []
    assert len(labels(relative + rewired)) == 2
    assert main(["compare", "relative", "rewired"]) == 2
    assert "differ in content" in capsys.readouterr().err


def test_engines_are_divided_only_on_the_same_content():
    ours = from_file("e.txt", "a" * 16, seconds=1)
    rewired = from_file("e.txt", "b" * 16, seconds=2, engine="torch")
    moved = from_file("/data/e.txt", "a" * 16, seconds=3, engine="torch")
    assert not speedups([ours, rewired]) and not leads([ours, rewired])
    assert labels(results := [ours, rewired, moved]) == [
        "fused, graph.content=aaaaaaaa",
        "torch, graph.content=bbbbbbbb",
        "torch, graph.content=aaaaaaaa",
    ]
    assert speedups(results) == {"fused": ["3×"]} and leads(results) == [("torch", "3×")]
    two_files = [ours, from_file("f.txt", "c" * 16)]
    assert labels(two_files) == ["fused, graph.path=e.txt", "fused, graph.path=f.txt"]


@pytest.mark.parametrize(
    ("before", "after", "names"),
    [
        ({}, {"machine": UPGRADED}, ["numpy=2.0", "numpy=2.1"]),
        ({}, {"machine": {**HOST, "gcnbench": "9"}}, ["gcnbench=0.1.0", "gcnbench=9"]),
        (
            {"machine": {**HOST, "blas": "MKL"}},
            {"machine": {**HOST, "blas": "BLIS"}},
            ["blas=MKL", "blas=BLIS"],
        ),
        (
            {"code_hash": "graph=c engine=a"},
            {"code_hash": "graph=c engine=b"},
            ["code_hash.engine=a", "code_hash.engine=b"],
        ),
        (
            {"implementation": "a"},
            {"implementation": "b"},
            ["implementation=a", "implementation=b"],
        ),
    ],
)
def test_other_software_is_kept_apart_but_compared(before, after, names):
    old = made_up(seconds=1, **{"machine": HOST, **before})
    new = made_up(seconds=2, repeat=1, **{"machine": HOST, **after})
    assert [(row["Engine"], row["Epoch"]) for row in table(report([old, new]), "Results")] == [
        (f"fused, {names[0]}", "1 s"),
        (f"fused, {names[1]}", "2 s"),
    ]
    assert gcnbench.compare([old], [new]) == ["fused at 1k nodes, 2k edges: slower"]
    with pytest.warns(UserWarning, match="NEW holds cases .* several versions"):
        assert gcnbench.compare([old], [old, new]) != []


def test_the_report_and_compare_say_that_software_differs(capsys):
    old, new = made_up(machine=HOST), made_up(machine=UPGRADED, repeat=1)
    assert "Mixed software (fused, numpy=2.0 at" in (text := report([old, new]))
    assert "redo=true" in text
    assert main(["compare", store("old", [old]), store("new", [new])]) == 0
    assert "Software that changed: numpy 2.0 -> 2.1" in capsys.readouterr().out


def test_a_field_that_a_row_lacks_is_no_difference():
    def newer(repeat, blas):
        machine = {**HOST, "blas": blas}
        return made_up(repeat=repeat, machine=machine, code_hash="a", implementation="b")

    old = made_up(machine=HOST)
    assert labels([old, newer(1, "MKL"), made_up(repeat=2, status="crashed")]) == ["fused"]
    assert labels([old, newer(1, "MKL"), newer(2, "BLIS")]) == [
        "fused, blas=unknown",
        "fused, blas=MKL",
        "fused, blas=BLIS",
    ]


def test_a_series_is_fitted_to_one_installation_but_may_change_its_code_path():
    paths = [replace(result, implementation=str(result.nodes)) for result in grid()]
    assert [row["Engine"] for row in table(report(paths), "Scaling")] == ["fused"]
    larger = made_up(10**6, 10**7, seconds=100, machine=UPGRADED)
    with pytest.warns(UserWarning) as caught:
        (mixed,) = gcnbench.predict([*grid(machine=HOST), larger], 10**6, 10**7)
    assert "redo=true" in str(caught[0].message) and mixed.series == "fused, numpy=2.0"
    assert mixed.epoch_seconds == gcnbench.predict(grid(), 10**6, 10**7)[0].epoch_seconds


def test_a_speed_up_takes_the_baseline_with_the_same_libraries():
    results = [
        made_up(seconds=seconds, engine=engine, machine=machine, repeat=int(machine is UPGRADED))
        for machine, times in ((HOST, (1, 4)), (UPGRADED, (2, 6)))
        for engine, seconds in zip(("fused", "torch"), times, strict=True)
    ]
    assert speedups(results) == {"fused, numpy=2.0": ["4×"], "fused, numpy=2.1": ["3×"]}


def test_engines_are_not_divided_across_an_edited_generator():
    hashes = {
        "torch": "graph=a",
        "fused": "graph=b",
        "scipy": "graph=a",
        "mine": "graph=a engine=c",
        "yours": "graph=b engine=c",
    }
    results = [made_up(engine=name, code_hash=code) for name, code in hashes.items()]
    assert list(speedups(results)) == ["scipy", "mine"] and leads(results) == [("yours", "1×")]


def test_a_copied_folder_counts_once(undrawn, capsys):
    store("out", results := grid(finished="2026-01-01T00:00:00"))
    shutil.copytree("out", "copy")
    table = pd.read_json("out/results.jsonl", lines=True, dtype={"case_id": str})
    table.assign(sweep_id="own").to_json("copy/results.jsonl", orient="records", lines=True)
    both = results + gcnbench.load_results("copy")
    assert gcnbench.predict(both, 10**6, 10**7) == gcnbench.predict(results, 10**6, 10**7)
    assert main(["compare", store("twice", both), "twice"]) == 0
    assert "decided by repeats=5" in capsys.readouterr().err
    assert main(["report", "out", "copy", "--out", "joint"]) == 0
    assert "6 of the 12 rows are copies" in Path("joint/report.md").read_text()
    assert len(pd.read_csv("joint/results.csv")) == 6
    again = replace(results[0], finished="2026-01-02T00:00:00")
    assert labels([results[0], again]) == ["fused"]
    assert "copies" not in report([results[0], again])


def limited(limit, **fields):
    return made_up(config={"limits": {"seconds": limit}}, **fields)


@pytest.mark.filterwarnings("ignore:.*inconclusive")
def test_the_time_limit_splits_nothing():
    first, timed_out = limited(10), limited(10, repeat=1, status="timeout")
    rerun = limited(100, repeat=1, seconds=0.04)
    rival = limited(100, engine="torch", seconds=0.1)
    results = [first, timed_out, rerun, rival, limited(100, nodes=2000)]
    rows = table(report(results), "Results")
    assert [(row["Engine"], row["Status"], row["Epoch"]) for row in rows] == [
        ("fused", "ok", "20 ms"),
        ("torch", "ok", "100 ms"),
        ("fused", "ok", "10 ms"),
    ]
    assert speedups(results) == {"fused": ["5×"]}
    assert gcnbench.compare([first], [timed_out, limited(100, repeat=1)]) == []
    assert gcnbench.compare([timed_out, rerun], [limited(50, seconds=1)]) != []


@pytest.mark.parametrize(
    ("later", "status"),
    [
        (limited(100, repeat=1), "ok"),
        (limited(100, status="oom"), "oom"),
        (limited(100, status="skipped"), "timeout"),
        (limited(10, repeat=1), "timeout"),
        (limited(1, repeat=1), "timeout"),
    ],
)
def test_a_timeout_stands_until_a_longer_try_replaces_it(later, status):
    (shown,) = column([limited(10, status="timeout"), later], "Status")
    assert shown.split()[0] == status


def test_machines_and_settings_are_never_pooled():
    other = replace(made_up(), machine={"cpu": "Other", "cores": 8})
    assert labels([made_up(), other]) == [
        "fused, machine=#1",
        "fused, machine=#2",
    ]
    widths = [made_up(config={"model": {"hidden": h}, "out": str(h)}) for h in (8, 16)]
    assert labels(widths) == [f"fused, model.hidden={h}" for h in (8, 16)]


def test_nodes_that_differ_only_in_their_gpu_are_kept_apart():
    host = made_up().machine
    first, second = (made_up(device="cuda", machine={**host, "gpu": gpu}) for gpu in "AB")
    lost = made_up(2000, status="crashed", machine=NO_NODE)
    assert labels([made_up(), first, lost]) == [
        "fused",
        "fused, cuda",
        "fused",
    ]
    assert labels([first, second]) == [f"fused, cuda, machine=#{n}" for n in (1, 2)]


def timed(engine, seconds, nodes=1000, compile=False, **config):
    """As a run stores it: keys at their defaults are left out."""
    own = {"name": engine, **({"compile": True} if compile else {})}
    config = {"engine": own, "model": {"name": "gcn"}, **config}
    return made_up(nodes, 2 * nodes, seconds, engine=engine, config=config)


def test_a_key_that_some_rows_lack_keeps_them_apart():
    biased = timed("fused", 1, model={"name": "gcn", "bias": True})
    results = [biased, timed("torch", 2)]
    assert labels(results) == ["fused, model.bias=True", "torch"]
    assert not speedups(results) and not leads(results)


def test_each_precision_has_its_own_series_ratios_and_means():
    results = [
        timed(engine, seconds, nodes, **config)
        for nodes in (1000, 2000)
        for config, times in (({}, (1, 2)), ({"precision": "bfloat16"}, (0.1, 0.8)))
        for engine, seconds in zip(("fused", "torch"), times, strict=True)
    ]
    assert sorted(Counter(labels(results)).values()) == [2] * 4
    for other in "torch", "the fastest other engine":
        rows = table(report(results), f"Speed-up over {other}")
        means = {row["Case"]: [*row.values()][-1] for row in rows if "mean" in row["Case"]}
        assert means == {"geometric mean, float32": "2×", "geometric mean, bfloat16": "8×"}


def test_the_baseline_is_never_partly_compiled():
    compiled = [timed("torch", 2, nodes, compile=True) for nodes in (1000, 2000)]
    ours = [timed("fused", 1, nodes) for nodes in (1000, 2000)]
    results = [*compiled, timed("torch", 4), *ours]
    assert speedups(results) == {"torch, engine.compile=True": ["2×"], "fused": ["4×"]}
    assert leads(results) == [("torch, engine.compile=True", "2×")] * 2
    assert speedups(compiled + ours, "compiled torch") == {"fused": ["2×"] * 2}


@pytest.mark.parametrize("other", [{"precision": "bfloat16"}, {"compile": True}])
def test_compare_tells_the_variants_apart(other):
    plain, variant = timed("torch", 1), timed("torch", 9, **other)
    with pytest.raises(gcnbench.UsageError, match="no case is in both"):
        gcnbench.compare([plain], [variant])


def test_a_shape_stands_for_the_keys_that_it_sets():
    def shown(*overrides):
        planned = make_plan(["+shape=flickr,arxiv", "graph.nodes=1000", *overrides]).cases
        return labels(made_up(config=each.config) for each in planned)

    assert shown() == ["fused, shape=flickr", "fused, shape=arxiv"]
    keys = re.findall(r"(\S+)=", shown("graph.features=8,16")[0])
    assert sorted(keys) == ["graph.features", "shape"]
