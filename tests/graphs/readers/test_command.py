"""Graph files through the real command line."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from gcnbench.cli.main import main
from tests.graphs.readers.test_edge_lists import INPUTS, PATH
from tests.helpers import UNTRACKED, command, rows


def test_inspect_prints_json_alone():
    done = command("inspect", str(INPUTS / "repeats_and_loops.txt"), "--json")
    found = json.loads(done.stdout)
    expected = {"nodes": 3, "edges": 2, "self_loops": 1, "max_degree": 2, "features": None}
    assert (done.returncode, done.stderr) == (0, "") and expected.items() <= found.items()
    assert found["classes"] is None and len(found["notes"]) == 2


def test_inspect_says_what_comes_from_the_file(capsys):
    np.savez("graph.npz", edges=PATH, labels=[0, 1, 2, 0], extra=[1])
    assert main(["inspect", "graph.npz"]) == 0
    text = capsys.readouterr().out
    for part in ("Nodes: 4.", "Features: made up", "Labels: 3 classes", "Split: made up", "extra"):
        assert part in text


def test_inspect_takes_keys_on_either_side_of_the_flag(capsys):
    words = "graph.weighted=true", "--json", "graph.separator=';'"
    assert main(["inspect", str(INPUTS / "gephi.csv"), *words]) == 0
    assert json.loads(capsys.readouterr().out)["weighted"] is True


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["short_line.txt"], "short_line.txt, line 3"),
        (["absent.txt"], "cannot read"),
        (["one_way.txt", "graph.header=perhaps"], "true or false"),
        (["one_way.txt", "graph.nodes=5"], "graph.nodes is not a key"),
        (["one_way.txt", "names.txt"], "give one file"),
    ],
)
def test_inspect_refuses_with_a_message(words, message, capsys):
    assert main(["inspect", str(INPUTS / words[0]), *words[1:], "--json"]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out


def test_a_name_that_the_terminal_cannot_show_is_no_crash():
    with open("graph.csv", "w", encoding="utf-8") as file:
        file.write("北京\n1,2\n")
    done = command("inspect", "graph.csv", env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0 and "Nodes: 2." in done.stdout


def test_a_file_is_trained_on_and_a_bad_one_runs_nothing():
    common = "graph=file", "engine=scipy", "train.epochs=3", "out=out", UNTRACKED
    done = command(*common, f"graph.path={INPUTS / 'short_line.txt'}")
    assert done.returncode == 2 and "line 3" in done.stderr and not os.path.exists("out")
    shutil.copy(INPUTS / "gephi.csv", "my links.csv")
    done = command(*common, "graph.path=my links.csv", "graph.weighted=true", "graph.columns=2:1:4")
    assert done.returncode == 0, done.stderr
    assert [(row["status"], row["nodes"], row["edges"]) for row in rows()] == [("ok", 3, 3)]
    assert "decimal comma" in done.stdout + done.stderr


def test_an_edge_list_does_not_import_networkx():
    script = (
        "import sys; from gcnbench.graphs.readers import read_graph; "
        "assert 'pyarrow' not in sys.modules; read_graph(sys.argv[1]); "
        "assert 'networkx' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script, INPUTS / "names.txt"]).returncode == 0
