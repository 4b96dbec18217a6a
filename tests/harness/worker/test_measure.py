"""What the worker tells an engine about its case, in the check and after it."""

from dataclasses import replace

import numpy as np
import pytest

from gcnbench import Unsupported
from gcnbench.engines.scipy_manual import ScipyEngine
from gcnbench.graphs.dataset import TEST, TRAIN, UNLABELLED, Dataset
from gcnbench.graphs.files import save_dataset
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.worker.check import make_check_problem
from gcnbench.harness.worker.loading import training_share
from gcnbench.harness.worker.measure import load_engine, measure
from gcnbench.training.inputs import make_problem
from tests.helpers import MIB, case_of

NODES, EDGES = 400, 900
LABELS = np.arange(NODES, dtype=np.int32) % 2
SPLIT = np.where(np.arange(NODES) < 40, TRAIN, TEST).astype(np.uint8)
SEEN = []


class FirstRelease:
    def __init__(self, problem):
        self.precision = problem.precision


class Declaring(FirstRelease):
    precisions = ("float32", "bfloat16")


class Recording(ScipyEngine):
    def __init__(self, problem):
        SEEN.append((problem.memory_limit, problem.stands_for, problem.train_mask.mean()))
        super().__init__(problem)


def spec_of(engine):
    return replace(
        case_of("engine=scipy").engine, name="mine", target=f"{__name__}:{engine.__name__}"
    )


def stored(folder, labels, split, *overrides):
    dataset = Dataset(random_graph(NODES, EDGES, 0), None, labels, split)
    save_dataset(dataset, folder / "graph.npz")
    case = case_of(f"graph.nodes={NODES}", f"graph.edges={EDGES}", *overrides)
    return case, dataset, folder / "graph.npz"


def test_only_an_engine_that_declares_bfloat16_is_given_it():
    problem = make_check_problem(case_of("precision=bfloat16"))
    assert load_engine(spec_of(Declaring))(problem).precision == "bfloat16"
    with pytest.raises(Unsupported, match="precision=bfloat16: engine=mine"):
        load_engine(spec_of(FirstRelease))(problem)
    assert load_engine(spec_of(FirstRelease))(replace(problem, precision="float32"))


def test_the_check_has_the_cases_limit_size_and_training_share(tmp_path):
    case, _, file = stored(tmp_path, LABELS, SPLIT, "train.epochs=1")
    SEEN.clear()
    measure(replace(case, engine=spec_of(Recording)), file, 2048 * MIB, lambda **fields: None)
    share = pytest.approx(0.1, abs=0.001)
    assert SEEN == [(2048 * MIB, (NODES, EDGES), share), (2048 * MIB, None, share)]  # noqa: SIM300


@pytest.mark.parametrize(
    "labels", [None, LABELS, np.where(LABELS.cumsum() % 4, LABELS, UNLABELLED)]
)
@pytest.mark.parametrize("split", [None, SPLIT])
@pytest.mark.parametrize(
    "key", ["seed=0", "graph.train_share=0.3", "graph.labels_per_class=7", "train.validate=true"]
)
def test_the_training_share_is_known_before_loading(labels, split, key, tmp_path):
    case, dataset, file = stored(tmp_path, labels, split, "graph=blocks", "graph.classes=2", key)
    real = make_problem(case, dataset).train_mask.mean()
    assert training_share(case, file) == pytest.approx(real, abs=1 / NODES)


@pytest.mark.parametrize(
    ("share", "least", "most"), [(1, 1, 1), (0.9999, 0.9, 0.9995), (1e-6, 0.04, 0.06)]
)
def test_the_check_holds_nodes_out_just_if_the_case_does(share, least, most):
    mask = make_check_problem(case_of(f"graph.train_share={share}")).train_mask
    assert least <= mask.mean() <= most
