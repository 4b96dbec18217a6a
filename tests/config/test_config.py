import re
from pathlib import Path

import pytest
import yaml

from gcnbench.cli.help import HELP
from gcnbench.cli.main import main
from gcnbench.config import cases, planning
from gcnbench.config.planning import make_plan
from gcnbench.result import flatten
from gcnbench.units import parse_bytes
from tests.helpers import ROOT, command, public_data


@pytest.fixture(autouse=True)
def gpus(monkeypatch):
    def set_count(count):
        for module in cases, planning:
            monkeypatch.setattr(module, "gpu_count", lambda python: count)

    set_count(0)
    return set_count


def planned(*overrides):
    return [item.case for item in make_plan(overrides).cases]


def sizes(*overrides):
    return sorted({(case.graph.nodes, case.graph.edges) for case in planned(*overrides)})


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("graph.nodse=5", "graph.nodse: no such key. Did you mean graph.nodes?"),
        ("+graph.nodse=5", "Did you mean graph.nodes?"),
        ("nodes=5", "Did you mean graph.nodes?"),
        ("limits=5", "limits.memory"),
        ("engine=fsued", "engine=fsued: no such engine. Did you mean fused?"),
        ("+sweep=papr", "Did you mean paper?"),
        ("graph.nodes=-5", "graph.nodes=-5: give a whole number, 1 or more"),
        ("graph.nodes=100,10.5", "graph.nodes=10.5: give a whole number"),
        ("graph.nodes=[1,2]", "graph.nodes=[1, 2]: give a whole number"),
        ("out=~nobody/x", "~nobody is no user's home folder"),
        ("cache_dir=~no-such-user/x", "~no-such-user is no user's home folder"),
        ("graph.nodes=nan", "graph.nodes=nan"),
        ("+engine.env.LEVEL=inf", "engine.env.LEVEL=inf: give a finite number"),
        ("graph.nodes=1e12", "graph.nodes=1000000000000: give at most 2,147,483,647"),
        ("graph.nodes=4 graph.edges=8", "graph.edges=8: that is 8 edges, and 4 nodes have only 6"),
        ("graph.nodes=4", "graph.edges_per_node=2"),
        ("graph.density=1.5", "graph.density=1.5"),
        ("graph.density=0.1 graph.edges=5", "give one of them"),
        ("graph.classes=1", "graph.classes=1: give a whole number, 2 or more"),
        ("graph.labels=none", "constant or random"),
        ("graph.feature_density=0.1", "set graph.features"),
        ("threads=0", "threads=0"),
        ("threads=true", "threads=true"),
        ("train.epochs=0", "train.epochs=0"),
        ("model.dropout=1", "model.dropout=1"),
        ("limits.memory=lots", "limits.memory=lots: give a size such as 512MiB"),
        ("limits.memory=-1", "limits.memory=-1"),
        ("device=cuda", "device=cuda: torch finds no GPU here; use device=cpu"),
        ("device=gpu", "give cpu, cuda or cuda:N"),
        ("engine.python=/no/such/python", "engine.python=/no/such/python: no such program"),
        ("repeats=1,2", "repeats holds for a whole sweep"),
        ("report.baseline=dgl", "name an engine of this sweep"),
        ("seed=range(0,1000000000)", "at most 10,000"),
        ("seed=range(0,200) repeats=100", "at most 10,000"),
        ("seed=range(5,1)", "has no values"),
        ("seed=${nothing}", "seed: "),
        ("seed=(", "cannot read the value"),
        ("graph.nodes", "not of the form key=value"),
        ("reprot", "Did you mean report?"),
        ("--config-dir nowhere", "no such folder"),
        ("--fast", "unrecognized arguments: --fast"),
        ("report nowhere", "cannot read nowhere"),
        ("ui", "run a sweep first"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(words, expected, capsys):
    assert main(words.split()) == 2
    out, err = capsys.readouterr()
    assert expected in err and len(err.splitlines()) == 1
    assert not out and not list(Path().iterdir())


def test_the_main_sweep():
    cases = planned("+sweep=random_graphs")
    nodes = 500, 5000, 50_000, 500_000, 5_000_000
    assert sorted((c.graph.nodes, c.graph.edges, c.engine.name) for c in cases) == [
        (n, n * k, engine) for n in nodes for k in (2, 8, 32) for engine in ("fused", "torch")
    ]
    assert {case.limits.memory for case in cases} == {4 * 2**30}


def test_the_paper_sweep_is_section_6_3():
    assert sizes("+sweep=paper") == [(10**k // 2, 10**k) for k in range(3, 8)]
    for case in planned("+sweep=paper"):
        assert (case.train.epochs, case.train.seconds, case.train.weight_decay) == (100, None, 0)
        assert (case.model.hidden, case.model.layers, case.model.dropout) == (32, 2, 0)
        assert (case.graph.features, case.graph.labels) == (0, "constant")


def test_a_gpu_adds_torch_cases_unless_the_device_is_given(gpus):
    gpus(1)
    pairs = {(case.engine.name, case.device) for case in planned("+sweep=random_graphs")}
    assert pairs == {("fused", "cpu"), ("torch", "cpu"), ("torch", "cuda")}
    assert {case.device for case in planned("+sweep=paper", "device=cpu")} == {"cpu"}


def test_an_override_replaces_the_axis_of_a_preset():
    assert sizes("+sweep=random_graphs", "graph.nodes=1e3") == [(1000, k) for k in (2e3, 8e3, 32e3)]
    assert sizes("+sweep=density", "graph.edges=1_000,7") == [(20_000, 7), (20_000, 1000)]
    assert sizes("graph.nodes=range(100,300,100)", "graph.density=0.5") == [
        (100, 2475),
        (200, 9950),
    ]


@pytest.mark.parametrize("preset", sorted(p.stem for p in (ROOT / "conf/sweep").glob("*.yaml")))
def test_every_preset_plans_and_is_in_the_help(preset):
    if preset == "learning":
        public_data()  # without it, planning would download Cora
    assert len(planned(f"+sweep={preset}")) > 1 and preset in HELP


def test_the_id_changes_with_the_case_and_with_nothing_else():
    base = planned("threads=1")[0].id
    same = "graph.nodes=5e3", "graph.edges=10000", "out=a b,é", "repeats=3", "train.lr=1e-2"
    assert {planned("threads=1", word)[0].id for word in same} == {base}
    changes = "seed=1", "engine=torch", "limits.memory=1GB", "train.epochs=5", "model.hidden=8"
    assert len({base, *(planned("threads=1", word)[0].id for word in changes)}) == 6


def test_repeats_take_turns_between_engines():
    plan = make_plan(["engine=fused,torch", "repeats=2", "graph.nodes=900,100"])
    order = [(p.case.graph.nodes, repeat, p.case.engine.name) for p, repeat in plan.runs()]
    assert order == [(n, r, e) for n in (100, 900) for r in (0, 1) for e in ("fused", "torch")]


@pytest.mark.parametrize(
    ("text", "size"),
    [("512MiB", 2**29), ("4GB", 4e9), ("1.5 gib", 1.5 * 2**30), ("2G", 2**31), ("1e9", 1e9)],
)
def test_sizes(text, size):
    assert parse_bytes(text) == size


def test_help_and_docs_name_every_key():
    config = yaml.safe_load((ROOT / "conf/config.yaml").read_text())
    keys = set(flatten(config)) - {"defaults"}
    shown, manual = command("--help").stdout, (ROOT / "docs/keys.md").read_text()
    assert {key for key in keys if key not in shown} == {"engine.install"}
    assert keys <= set(re.findall(r"`([\w.]+)`", manual))
