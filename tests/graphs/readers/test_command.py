"""Graph files through the real command line."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gcnbench.cli.main import main
from tests.graphs.readers.test_edge_lists import INPUTS, PATH
from tests.helpers import case_of, sweep


def test_inspect_prints_json_alone(capfd):
    assert main(["inspect", str(INPUTS / "repeats_and_loops.txt"), "--json"]) == 0
    printed = capfd.readouterr()
    found = json.loads(printed.out)
    expected = {"nodes": 3, "edges": 2, "self_loops": 1, "max_degree": 2, "features": None}
    assert not printed.err and expected.items() <= found.items()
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


def test_a_file_is_trained_on_with_its_keys_and_cached_by_content(no_report, capsys):
    def cached():
        return {file: file.stat().st_ino for file in Path("cache").rglob("*.npz")}

    keys = "graph.weighted=true", "graph.columns=2:1:4"
    for name in "my links, new.csv", "copy.csv":
        shutil.copy(INPUTS / "gephi.csv", name)
    (row,) = sweep("graph.path=my links, new.csv", "engine=scipy", *keys)
    facts = {"status": "ok", "graph": "file", "nodes": 3, "edges": 3, "max_degree": 2}
    assert facts.items() <= row.items() and row["test_accuracy"] is None
    said = "".join(capsys.readouterr())
    for part in "decimal comma", "Labels: made up", "has its own: graph.nodes":
        assert part in said

    before = cached()
    assert case_of("graph.path=copy.csv", *keys).graph.edges == 3
    assert before and cached() == before
    Path("my links, new.csv").write_text("a;b;x;1\nb;c;x;2\n")
    again = sweep("graph.path=my links, new.csv", "engine=scipy", *keys)
    assert [row["edges"] for row in again] == [3, 2]


def test_inspect_imports_only_what_it_needs_and_survives_an_ascii_terminal():
    Path("graph.csv").write_text("北京\n1,2\n", encoding="utf-8")
    script = (
        "import sys, gcnbench.graphs.readers; from gcnbench.cli.main import main; "
        "assert 'pyarrow' not in sys.modules; assert main(['inspect', 'graph.csv']) == 0; "
        "assert 'networkx' not in sys.modules"
    )
    ascii_only = {**os.environ, "PYTHONIOENCODING": "ascii"}
    assert b"Nodes: 2." in subprocess.check_output([sys.executable, "-c", script], env=ascii_only)
