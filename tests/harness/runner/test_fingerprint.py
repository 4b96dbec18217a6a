"""A change to the user's own code or graph folder is noticed."""

import json
from pathlib import Path

import pytest

from gcnbench.harness.runner.fingerprint import path_hash, target_hash
from tests.harness.runner.sweeps import sweep

pytestmark = pytest.mark.usefixtures("no_report")
OWN = "--config-dir=own"
GENERATOR = """
import numpy as np
from gcnbench import Graph

def make(nodes, edges, seed):
    from shape import LINKS
    return Graph.from_edges(nodes, np.array([(k, k + 1) for k in range(LINKS)]))
"""
ENGINE = "from gcnbench.engines.scipy_manual import ScipyEngine\nclass Mine(ScipyEngine): pass\n"


def write(files):
    for name, text in files.items():
        Path("own", name).parent.mkdir(parents=True, exist_ok=True)
        Path("own", name).write_text(text)


@pytest.fixture
def own_code():
    write(
        {
            "graph/line.yaml": "target: line:make",
            "line.py": GENERATOR,
            "shape.py": "LINKS = 7",
            "engine/mine.yaml": "target: mine:Mine",
            "mine.py": ENGINE,
        }
    )


@pytest.mark.slow
def test_editing_a_generators_helper_or_an_engine_reruns_its_cases(own_code):
    words = OWN, "graph=line", "engine=mine"
    (first,) = sweep(*words)
    assert sweep(*words) == [first]
    write({"shape.py": "LINKS = 11"})
    again = sweep(*words, "repeats=2")
    assert [(row["edges"], row["case_id"]) for row in again] == [(11, first["case_id"])] * 2
    write({"mine.py": ENGINE + "Mine.implementation = 'edited'"})
    assert [row["implementation"] for row in sweep(*words, "repeats=2")] == ["edited"] * 2


def test_a_row_without_a_code_hash_is_kept(own_code):
    (row,) = sweep(OWN, "engine=mine")
    del row["code_hash"]
    Path("out/results.jsonl").write_text(json.dumps(row) + "\n")
    assert sweep(OWN, "engine=mine") == [row]


@pytest.mark.parametrize(
    ("edited", "counts"),
    [("pack/__init__.py", True), ("pack/inner/deep.py", True), ("far.py", True), ("x.py", False)],
)
def test_the_hash_follows_imports_and_nothing_else(edited, counts):
    write(
        {
            "pack/__init__.py": "",
            "pack/top.py": "import numpy, json\nfrom .inner import deep",
            "pack/inner/deep.py": "import far\nfrom .. import top",
            "far.py": "",
            "x.py": "",
        }
    )
    before = target_hash("pack.top:f", ["own"])
    Path("own").rename("moved")
    assert target_hash("pack.top:f", ["moved"]) == before
    Path("moved", edited).write_text("changed = True")
    assert (target_hash("pack.top:f", ["moved"]) != before) is counts


def test_a_file_named_like_a_module_of_python_is_refused_by_name(capsys):
    write({"engine/mine.yaml": "target: code:Mine", "code.py": ENGINE})
    Path("out").mkdir()
    Path("out/results.jsonl").touch()
    assert sweep(OWN, "engine=mine", status=2) == []
    assert "code.py cannot be imported, since Python already has" in capsys.readouterr().err


def test_a_folder_may_hold_as_many_files_as_the_readers_take():
    write({f"part/{number}.csv": "0,1" for number in range(600)})
    before = path_hash(Path("own"))
    write({".hidden": "not read, so not hashed"})
    assert path_hash(Path("own")) == before
    write({"part/599.csv": "0,2"})
    assert path_hash(Path("own")) != before
