"""`save_model=true`."""

from pathlib import Path

import numpy as np
import pytest

import gcnbench
from gcnbench.graphs.dataset import TEST
from gcnbench.harness.worker.memory import MemoryMeter
from gcnbench.training.engine import no_lap
from gcnbench.training.inputs import make_problem
from tests.graphs.readers.test_edge_lists import INPUTS
from tests.harness.runner.sweeps import linux, sweep
from tests.helpers import MIB, QUICK, cases_of, dataset_of, engine_class

pytestmark = pytest.mark.usefixtures("no_report")
SAVE = "save_model=true"


def files():
    return sorted(file.name for file in Path("out/models").iterdir())


@pytest.mark.parametrize("stop", ["best", "patience", "null"])
def test_the_file_holds_the_epoch_that_is_reported(stop):
    words = "graph=blocks", f"train.stop={stop}", "train.epochs=40", "train.lr=0.1"
    words += "graph.labels_per_class=5", "graph.features=16", "train.validate=true"
    (row,) = sweep(*words, SAVE)
    assert row["model_file"] == f"models/{row['case_id']}.npz" and len(files()) == 1
    (case,) = cases_of(*QUICK, "engine=scipy", *words)
    assert case.id == row["case_id"]

    problem = make_problem(case, dataset_of(case))
    test, engine = problem.split == TEST, engine_class("scipy")(problem)
    last = gcnbench.load_model(Path("out", row["model_file"])).arrays["weight_1"]
    for _ in range(epochs := len(row["losses"])):
        engine.step(no_lap)
        epochs -= 1
        if np.allclose(engine.weights()[1], last, atol=1e-4):
            break
    else:
        pytest.fail("the file is of no epoch")
    assert (epochs == 0) == (stop == "null")
    accuracy = np.mean(engine.logits()[test].argmax(1) == problem.labels[test])
    assert accuracy == pytest.approx(row["test_accuracy"])


def test_resuming_measures_again_only_a_case_that_lacks_its_file():
    (unsaved,) = sweep()
    assert unsaved["checked"] == "reference" and not Path("out/models").exists()
    (saved,) = sweep(SAVE)
    assert saved["case_id"] == unsaved["case_id"] and files() == [f"{saved['case_id']}.npz"]
    assert sweep(SAVE) == [saved]
    Path("out", saved["model_file"]).unlink()
    assert sweep() == [saved]
    assert sweep(SAVE) != [saved] and len(files()) == 1


@pytest.mark.parametrize("features", [[], ["graph.features_from=n.csv"]])
def test_a_saved_model_has_the_names_that_the_files_have_now(features, capsys):
    tables = INPUTS / "tables"
    words = f"graph.path={tables}/teams_links.csv", "graph.labels_from=n.csv", "train.epochs=60"
    text = (tables / "teams_nodes_resorted.csv").read_text()
    for red, blue in ("red", "blue"), ("z", "y"):  # the same numbers, and so the same case
        Path("n.csv").write_text(text.replace("red", red).replace("blue", blue))
        (row,) = sweep(*words, *features, SAVE)
        assert capsys.readouterr().err.count("Took 'team' as the labels") == 1
        model = gcnbench.load_model(Path("out", row["model_file"]))
        swapped = tables / "teams_features_swapped.csv" if features else None
        found = model.to_frame(tables / "teams_links_resorted.csv", swapped)["prediction"]
        assert found.to_dict() == {node: red if "a" in node else blue for node in found.index}


@pytest.mark.slow
def test_a_model_that_cannot_be_saved_is_measured_once_with_a_warning(capsys):
    Path("own/model").mkdir(parents=True)
    Path("own/model/mine.yaml").write_text("target: mine:Mine")
    Path("own/mine.py").write_text("from gcnbench.models.gcn import GCN\nclass Mine(GCN): pass")
    words = "--config-dir=own", "model=mine", "engine=torch", SAVE
    (row,) = sweep(*words)
    assert (row["status"], row["model_file"], files()) == ("ok", None, [])
    assert row["model_error"] in capsys.readouterr().err
    assert sweep(*words) == [row]


@pytest.mark.slow
def test_ranks_save_a_model_unless_its_weights_are_divided():
    words = "model=sage", "model.norm=batch", "graph.labels=random", SAVE
    divided, shared = sweep("engine=distributed", "graph.features=0,6", *words)
    assert divided["status"] == "ok" and "no rank holds" in divided["model_error"]
    assert files() == [f"{shared['case_id']}.npz"]
    alone = sweep("engine=torch", "graph.features=6", *words)[-1]
    found, wanted = (gcnbench.load_model(Path("out", r["model_file"])) for r in (shared, alone))
    assert found.arrays.keys() == wanted.arrays.keys()
    for name, array in wanted.arrays.items():
        np.testing.assert_allclose(found.arrays[name], array, atol=1e-3)


@linux
def test_what_saving_takes_is_no_part_of_the_peak():
    meter = MemoryMeter(1024 * MIB)
    np.ones(64 * MIB, np.uint8)
    before = meter.peak()
    with meter.paused():
        np.ones(256 * MIB, np.uint8)
    assert 60 * MIB < before == meter.peak()
