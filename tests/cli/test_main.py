"""How words become a command, from a shell and from Python."""

from pathlib import Path

import pytest

import gcnbench
from gcnbench.cli.main import main
from gcnbench.harness.runner.planning import make_plan
from tests.helpers import made_up, store


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("reprot", "Did you mean report?"),
        ("--config-dir nowhere", "no such folder"),
        ("--fast", "unrecognized arguments: --fast; see gcnbench --help"),
        ("compare", "required: OLD; see gcnbench compare --help"),
        ("report nowhere", "cannot read nowhere"),
        ("ui", "run a sweep first"),
        ("ui https://me:secret@host", "https://***@host: give tracking.uri=URI"),
    ],
)
def test_a_wrong_call_is_refused(words, expected, capsys):
    assert main(words.split()) == 2
    out, err = capsys.readouterr()
    assert expected in err and len(err.splitlines()) == 1
    assert not out and not list(Path().iterdir())


@pytest.mark.parametrize(
    "name", ["size", "capacity", "study", "report", "compare", "predict", "inspect", "sync", "ui"]
)
def test_each_command_has_its_own_help(name, capsys):
    assert main([name, "--help"]) == 0
    assert capsys.readouterr().out.startswith(f"usage: gcnbench {name} ")


def test_the_version(capsys):
    assert main(["seed=1", "--version"]) == 0
    assert capsys.readouterr().out == f"gcnbench {gcnbench.__version__}\n"


def test_options_may_stand_among_the_other_words(capsys):
    assert main(["graph.nodes=77", "--plan", "-m", "engine=scipy"]) == 0
    assert {"  nodes: 77", "  engine: scipy"} <= {*capsys.readouterr().out.splitlines()}


@pytest.mark.parametrize(
    "words",
    [
        "out=here --plan",
        "--plan out=here graph.nodes=77",
        "--plan out=here --config-dir sweep",
        "study karate --cfg job --quick",
        "inspect edges.txt --json",
        "predict sweep --json --nodes 1M --edges 2M",
        "compare sweep sweep",
        "--version",
    ],
)
def test_a_carriage_return_after_a_word_changes_nothing(words, capsys):
    def printed(arguments):
        assert main(arguments) == 0
        return [line for line in capsys.readouterr().out.splitlines() if "limit:" not in line]

    Path("edges.txt").write_text("1 2\n")
    sizes = [(nodes, nodes * k) for nodes in (1000, 10_000, 100_000) for k in (2, 8)]
    store("sweep", [made_up(n, m, (n + m) / 1e5, (n + m) * 1e3) for n, m in sizes])
    assert printed([f"{word}\r" for word in words.split()] + ["\r"]) == printed(words.split())


def test_overrides_may_be_the_lines_of_a_file():
    plan = make_plan(["out=here\r\n", "seed=3\r"])
    assert (plan.settings.out, plan.cases[0].case.seed) == (Path("here"), 3)
    assert plan.settings.command == "gcnbench out=here seed=3"


def test_python_may_give_a_list():
    """tests/harness/config/test_hydra.py runs one."""
    with pytest.raises(gcnbench.UsageError, match="graph=karate has one size"):
        gcnbench.capacity(("seed=1", "graph=karate"), "threads=1")
    with pytest.raises(gcnbench.UsageError, match=r"overrides\[1\]=\['seed=1', 2\]: give text"):
        gcnbench.run("seed=0", ["seed=1", 2])


def test_nn_is_loaded_on_first_use(monkeypatch):
    monkeypatch.delitem(vars(gcnbench), "nn", raising=False)
    assert gcnbench.nn.SparseProduct.__module__.startswith("gcnbench.nn")
