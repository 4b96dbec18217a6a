"""Case ids and a study's trials, as release 308b434 computed them.

Each line of `cases.jsonl` holds the overrides of a sweep and its case ids.
Never make these files anew.
"""

import importlib
import json
import shutil
from pathlib import Path

import pytest
import torch

from gcnbench.cli.main import main
from gcnbench.harness.runner.machine import present_code
from tests.helpers import ROOT, UNTRACKED, cases_of, public_data

FIXTURES = ROOT / "tests" / "fixtures"
SWEEPS = [json.loads(line) for line in (FIXTURES / "format-1/cases.jsonl").read_text().splitlines()]
STUDY = "study propagation --quick graph=blocks graph.nodes=300 out=out"
# What a preset that has changed since needs, to resume a folder of that release.
AS_RELEASED = {
    "+sweep=random_graphs": "graph.nodes=500,5000,5e4,5e5,5e6 train.warmup=2 train.seconds=2"
}
FIRST_MASK = "00100011011110111100101010000100"


def same_dropout_stream():
    """torch draws other masks where it is built without MKL."""
    torch.manual_seed(0)
    kept = torch.nn.functional.dropout(torch.ones(32), 0.5) > 0
    return "".join(map(str, kept.int().tolist())) == FIRST_MASK


def planned(sweep):
    if "cora" in sweep["overrides"]:
        public_data()
    shutil.copy(FIXTURES / "inputs/gephi.csv", ".")
    overrides = f"{sweep['overrides']} {AS_RELEASED.get(sweep['overrides'], '')} threads=1"
    return {case.id: case for case in cases_of(*overrides.split())}


@pytest.mark.parametrize("sweep", SWEEPS, ids=range(len(SWEEPS)))
def test_ids(sweep):
    assert planned(sweep).keys() >= sweep["cases"].keys()  # a GPU adds cases to some presets


@pytest.mark.parametrize("lost", [0, pytest.param(4, marks=pytest.mark.slow)])
def test_a_study_resumes_from_the_trials_of_its_own_code(lost):
    """The pinned ones, as if today's code had run all but the last few."""
    lines = (FIXTURES / "format-1/trials.jsonl").read_text().splitlines(True)
    Path("out").mkdir()
    own = [json.dumps(json.loads(line) | {"code": present_code()}) + "\n" for line in lines]
    Path("out/trials.jsonl").write_text("".join(lines + own[: len(lines) - lost]))
    assert main([*STUDY.split(), UNTRACKED]) == 0
    found = [json.loads(line) for line in Path("out/trials.jsonl").read_text().splitlines()]
    pinned = [json.loads(line) for line in lines] * 2
    assert [trial["key"] for trial in found] == [trial["key"] for trial in pinned]
    if same_dropout_stream():
        assert [t["accuracy"] for t in found] == pytest.approx(
            [t["accuracy"] for t in pinned], abs=1
        )


def test_the_released_targets_can_be_imported():
    for target in (FIXTURES / "format-1/targets.txt").read_text().split():
        module, name = target.split(":")
        try:
            assert callable(getattr(importlib.import_module(module), name))
        except ModuleNotFoundError as error:
            assert error.name in ("dgl", "triton", "torch_geometric")
