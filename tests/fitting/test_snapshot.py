from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

import gcnbench
from gcnbench import Unsupported
from gcnbench.fitting.snapshot import Snapshots
from gcnbench.graphs.encoding import Encoding
from gcnbench.training.engine import no_lap
from gcnbench.training.inputs import make_problem
from tests.fitting.graphs import CLASSES, HIDDEN, WIDTH, output_of, script
from tests.helpers import bundled, case_of, dataset_of, engine_class

SMALL = (
    "graph.nodes=150",
    f"graph.classes={CLASSES}",
    "graph.labels=random",
    f"model.hidden={HIDDEN}",
)
NORMED = f"graph.features={WIDTH}", "model.norm=batch", "model.bias=true", "model.dropout=0.5"


def problem_of(*overrides):
    case = case_of(*SMALL, *overrides)
    return make_problem(case, dataset_of(case)), case


@pytest.mark.parametrize(
    "words",
    [
        "engine=scipy",
        "engine=fused",
        "engine=torch model=gat model.head=true",
        "engine=torch_tuned model=sage model.skip=true",
        "engine=torch_bag model.layers=3",
        "engine=pyg model=gat",
        "engine=pyg_sparse model=sage model.head=true",
        "engine=dgl model=sage",
    ],
)
def test_a_snapshot_gives_the_engines_logits_whatever_it_does_later(words):
    problem, case = problem_of(*words.split(), *(() if "scipy" in words else NORMED))
    edges = torch.tensor(problem.graph.edge_list().T)
    x = None if problem.features is None else torch.tensor(problem.features)
    snapshots, engine = Snapshots(problem, case), engine_class(case.engine.name)(problem)
    for _ in range(3):
        engine.step(no_lap)
    trained, logits = snapshots.take(engine, Encoding()), engine.logits().copy()
    engine.step(no_lap)
    trained.save("m.npz")
    module = gcnbench.load_model("m.npz").to_torch()
    np.testing.assert_allclose(module(x, edges).detach(), logits, atol=1e-4)


def test_what_cannot_be_saved_says_why():
    @dataclass(frozen=True)
    class Mine(bundled("model", "gcn")):
        pass

    class Forgetful:
        def weights(self):
            return problem.weights

    problem, case = problem_of(*NORMED)
    with pytest.raises(Unsupported, match="lacks running_statistics"):
        Snapshots(problem, case).take(Forgetful(), Encoding())
    odd = bundled("model", "sage")("tanh")
    for model, reason in (Mine(), "only built-in models"), (odd, "a field that is no key"):
        with pytest.raises(Unsupported, match=reason):
            Snapshots(replace(problem, model=model), case)


def test_saving_needs_only_what_a_worker_has():
    code = """
        import gcnbench.fitting.snapshot
        untrained().save("m.npz")
        print(sorted({"torch", "numba", "hydra", "pydantic", "yaml", "pyarrow"} & set(sys.modules)))
    """
    assert output_of(script(code)).stdout == "[]\n"
