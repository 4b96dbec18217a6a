"""Case ids, first losses and a study's trials, as release 308b434 computed them.

Each line of `cases.jsonl` holds the overrides of a sweep and, for each of its case ids, the losses
of three epochs on one thread, or null where none were taken. Never make these files anew.
"""

import importlib
import json
import shutil
from pathlib import Path

import pytest
import torch

from gcnbench.cli.main import main
from gcnbench.engines.protocol import no_lap
from tests.helpers import ROOT, UNTRACKED, cases_of, engine_of, public_data

FIXTURES = ROOT / "tests" / "fixtures"
SWEEPS = [json.loads(line) for line in (FIXTURES / "format-1/cases.jsonl").read_text().splitlines()]
STUDY = "study propagation --quick graph=blocks graph.nodes=300 out=out"
FIRST_MASK = "00100011011110111100101010000100"


def same_dropout_stream():
    """torch draws other masks where it is built without MKL."""
    torch.manual_seed(0)
    kept = torch.nn.functional.dropout(torch.ones(32), 0.5) > 0
    return "".join(map(str, kept.int().tolist())) == FIRST_MASK


@pytest.mark.parametrize("sweep", SWEEPS, ids=range(len(SWEEPS)))
def test_ids_and_first_losses(sweep):
    if "cora" in sweep["overrides"]:
        public_data()
    shutil.copy(FIXTURES / "inputs/gephi.csv", ".")
    cases = {case.id: case for case in cases_of(*sweep["overrides"].split(), "threads=1")}
    assert cases.keys() >= sweep["cases"].keys()  # a machine with a GPU adds cases to some presets
    comparable = same_dropout_stream()
    changed = []
    for name, losses in sweep["cases"].items():
        if losses and (comparable or not cases[name].model.dropout):
            engine = engine_of(cases[name])
            if [engine.step(no_lap) for _ in losses] != pytest.approx(losses, rel=2e-4):
                changed.append((cases[name].engine.name, cases[name].model, cases[name].graph))
    assert not changed


def test_a_study_resumes_from_its_trials():
    lines = (FIXTURES / "format-1/trials.jsonl").read_text().splitlines(True)
    Path("out").mkdir()
    Path("out/trials.jsonl").write_text("".join(lines[:-4]))
    assert main([*STUDY.split(), UNTRACKED]) == 0
    found = [json.loads(line) for line in Path("out/trials.jsonl").read_text().splitlines()]
    pinned = [json.loads(line) for line in lines]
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
