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
TRAINED = [sweep for sweep in SWEEPS if any(sweep["cases"].values())]
WITH_PEERS = [sweep for sweep in TRAINED if "torch" in sweep["overrides"]]
STUDY = "study propagation --quick graph=blocks graph.nodes=300 out=out"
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
    return {case.id: case for case in cases_of(*sweep["overrides"].split(), "threads=1")}


def changed_losses(sweep, fused):
    """The cases of `fused`, or of the other engines, whose losses are not the pinned ones."""
    comparable, changed = same_dropout_stream(), []
    for name, case in planned(sweep).items():
        losses, wanted = sweep["cases"][name], (case.engine.name == "fused") == fused
        if losses and wanted and (comparable or not case.model.dropout):
            engine = engine_of(case)
            if case.model.dropout and getattr(engine, "implementation", "") == "Numba tiled":
                continue  # in that release torch drew these masks
            if [engine.step(no_lap) for _ in losses] != pytest.approx(losses, rel=2e-4):
                changed.append(case)
    return changed


@pytest.mark.parametrize("sweep", SWEEPS, ids=range(len(SWEEPS)))
def test_ids(sweep):
    assert planned(sweep).keys() >= sweep["cases"].keys()  # a GPU adds cases to some presets


@pytest.mark.parametrize(
    "sweep", [WITH_PEERS[0], *(pytest.param(s, marks=pytest.mark.slow) for s in WITH_PEERS[1:])]
)
def test_first_losses_of_the_peers(sweep):
    assert changed_losses(sweep, fused=False) == []


@pytest.mark.slow  # it compiles kernels for a dozen widths
@pytest.mark.parametrize("sweep", TRAINED, ids=range(len(TRAINED)))
def test_first_losses_of_fused(sweep):
    assert changed_losses(sweep, fused=True) == []


@pytest.mark.parametrize("lost", [0, pytest.param(4, marks=pytest.mark.slow)])
def test_a_study_resumes_from_its_trials(lost):
    lines = (FIXTURES / "format-1/trials.jsonl").read_text().splitlines(True)
    Path("out").mkdir()
    Path("out/trials.jsonl").write_text("".join(lines[: len(lines) - lost]))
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
