"""Wrong input gets one line that names the key and says what to give."""

from pathlib import Path

import pytest

from gcnbench.cli.main import main
from gcnbench.harness.runner.planning import make_plan
from tests.helpers import case_of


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
        ("model.dropout=1", "model.dropout=1: give a share from 0, below 1"),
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
        ("graph.weighted=1", "graph.weighted=1: give true or false"),
        ("train.lr=0", "train.lr=0: give a number above 0"),
        ("graph.train_share=0", "graph.train_share=0: give a share above 0, up to 1"),
        ("also_on_gpu=torch", "also_on_gpu=torch: give a list of engines"),
        ("model.order=2", "model.order: no such key. Only model=chebyshev can take it."),
        ("model=gin model.epsilon=-2", "model.epsilon=-2: give a number from -1 to 1e6"),
        ("model.self_loop=0 model.learn_self_loop=true", "a learnt weight has to start above 0"),
        ("+recipe=gat model=sgc", "model.head_dropout=true: model=sgc has no such key"),
        ("graph=power_law graph.exponent=2", "graph.exponent=2: give a number above 2"),
        ("graph=file", "graph.path=null: give a graph file"),
        ("graph.path=a graph.header=perhaps", "graph.header=perhaps: give true or false"),
        ("engine=distributed engine.workers=0", "engine.workers=0: give a whole number, 1 or"),
        ("hydra/launcher=submitit_slurm hydra.launcher.signal_delay_s=9", "no such key"),
        ("+sweep=smoke,paper", "sweep holds for a whole sweep"),
        ("capacity graph=karate", "graph=karate has one size"),
        ("study karate repeats=2", "a study repeats by itself"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(words, expected, capsys):
    assert main(words.split()) == 2
    out, err = capsys.readouterr()
    assert expected in err and len(err.splitlines()) == 1
    assert not out and not list(Path().iterdir())


def test_a_number_may_come_as_text(monkeypatch):
    monkeypatch.setenv("NODES", "3e2")
    case = case_of("graph.nodes=${oc.env:NODES}", "train.lr='1'")
    assert (repr(case.graph.nodes), repr(case.train.lr)) == ("300", "1.0")


def test_a_path_need_not_be_utf_8():
    name = b"caf\xe9".decode(errors="surrogateescape")
    assert make_plan([f"out={name}"]).settings.out == Path(name)


@pytest.mark.parametrize(
    ("text", "size"),
    [("512MiB", 2**29), ("4GB", 4e9), ("1.5 gib", 1.5 * 2**30), ("2G", 2**31), ("1e9", 1e9)],
)
def test_sizes(text, size):
    assert case_of(f"limits.memory='{text}'").limits.memory == size
