"""engine=distributed trains what one process trains, however the rows are divided."""

import csv
import functools
import importlib.util
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

from gcnbench.base.errors import CorruptGraph, Incorrect
from gcnbench.cli.main import main
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.files import StoredArrays, load_dataset, save_dataset
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.worker.check import check_engine, make_check_problem
from gcnbench.harness.worker.loading import load_rows
from gcnbench.training.evaluation import Evaluator
from gcnbench.training.inputs import make_problem
from gcnbench.training.loop import train
from gcnbench.training.partition import part_of
from tests.distributed.threads import on_ranks
from tests.helpers import MIB, bundled, case_of, dataset_of, engine_class, lacking, sweep

DistributedEngine = bundled("engine", "distributed")
DENSE_CORE = """
import numpy as np
from gcnbench import Graph

def graph(nodes, edges, seed):
    clique, path = np.argwhere(np.ones((130, 130))), np.arange(nodes - 1)[:, None] + [0, 1]
    return Graph.from_edges(nodes, np.concatenate([clique, path]))
"""


def assert_same_losses(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)
    assert found[-1] < found[0] - 0.01


def scores(evaluator, engine):
    return evaluator.test_accuracy(engine), evaluator.majority_accuracy, evaluator.test_roc_auc()


def trained_alone(case, engine):
    problem = make_problem(case, dataset_of(case))
    evaluator, engine = Evaluator(problem, case.train), engine(problem)
    return list(train(engine, case.train, evaluator)), scores(evaluator, engine)


def trained_on_ranks(case, size):
    """Each rank's epochs, test scores and number of nodes."""

    def work(group):
        problem = make_problem(case, load_rows(Path("graph.npz"), group), group=group)
        evaluator, engine = Evaluator(problem, case.train, group), DistributedEngine(problem, group)
        epochs = list(train(engine, case.train, evaluator, group))
        return epochs, scores(evaluator, engine), problem.graph.nodes

    save_dataset(dataset_of(case), Path("graph.npz"))
    return on_ranks(size, work)


@pytest.mark.parametrize("stop", ["window", "patience"])
def test_a_data_set_stops_early_in_the_same_epoch_with_the_same_accuracy(stop):
    graph = "graph=blocks", "graph.nodes=300", "graph.classes=2", "graph.noise=5"
    train = f"train.stop={stop}", "train.patience=3", "train.lr=0.05", "train.weight_decay=5e-3"
    case = case_of(*graph, "graph.labels_per_class=5", *train, "train.epochs=300")
    expected, accuracy = trained_alone(case, engine_class("scipy"))
    assert len(expected) < 300
    for epochs, found, _ in trained_on_ranks(case, 3):
        assert_same_losses([e.loss for e in epochs], [e.loss for e in expected])
        assert [e.validation_accuracy for e in epochs] == [e.validation_accuracy for e in expected]
        assert found == accuracy


def test_dropout_on_sparse_features_does_not_depend_on_the_ranks_even_with_too_many():
    graph = "graph.nodes=2", "graph.edges=1", "graph.weighted=true"
    features = "graph.features=50", "graph.feature_density=0.4"
    case = case_of(*graph, *features, "model.dropout=0.2", "model.layers=3", "train.epochs=3")
    expected, _ = trained_alone(case, DistributedEngine)
    ranks = trained_on_ranks(case, 3)
    assert sorted(nodes for *_, nodes in ranks) == [0, 1, 1]
    assert_same_losses([epoch.loss for epoch in ranks[0][0]], [epoch.loss for epoch in expected])


def test_all_ranks_stop_when_one_is_out_of_time():
    case = case_of("graph.nodes=300", "train.seconds=10")

    def work(group):
        engine = DistributedEngine(part_of(make_problem(case, dataset_of(case)), group), group)
        ticks = iter(range(1000))
        return len(
            list(train(engine, case.train, None, group, clock=lambda: group.rank * next(ticks)))
        )

    assert on_ranks(2, work) == [14, 14]  # the first rank's clock stands still


def check_on_two_ranks(engine, *overrides):
    case = case_of("graph.nodes=300", *overrides)

    def work(group):
        check_engine(functools.partial(engine, group=group), make_check_problem(case), group)

    on_ranks(2, work)


@pytest.mark.parametrize("features", ["0", "5", "40 graph.feature_density=0.2"])
def test_the_check_passes_right_ranks_and_finds_a_fault_that_only_the_second_has(features):
    class Hasty(DistributedEngine):
        def __init__(self, problem, group):
            super().__init__(problem, group)
            self.optimiser.param_groups[0]["lr"] *= 1 + group.rank

    words = "model.dropout=0.3", *f"graph.features={features}".split()
    check_on_two_ranks(DistributedEngine, *words)
    with pytest.raises(Incorrect, match="updated weights of weight 1"):
        check_on_two_ranks(Hasty, *words)


@pytest.mark.slow
def test_uneven_parts_give_the_losses_of_one_process_and_are_recorded():
    """With real ranks. The first and the last have no rows to send each other."""
    Path("core.py").write_text(DENSE_CORE)
    graph = "--config-dir=.", "graph.target=core:graph", "graph.nodes=1001", "graph.labels=random"
    train = "graph.train_share=0.4", "train.epochs=20", "train.parts=true", "save_arrays=true"
    one, three = sweep(*graph, *train, "engine=scipy,distributed", "engine.workers=3")
    assert three["status"] == "ok", three["error"]
    assert_same_losses(three["losses"], one["losses"])
    assert sum(three["rank_nodes"]) == 1001 > 8 * min(three["rank_nodes"])
    assert three["backward_seconds"] > 0 and len(list(Path("out/arrays").iterdir())) == 2
    assert three["peak_cpu_bytes"] == max(three["rank_peak_cpu_bytes"])
    assert three["exchanged_bytes"] == sum(three["rank_exchanged_bytes"])
    assert min(three["rank_wait_seconds"]) > 0 and (three["workers"], three["machines"]) == (3, 1)
    # Forward and backward, the rows of both layers; far fewer than every row to every rank.
    assert 0 < three["exchanged_bytes"] < 0.3 * 2 * 1001 * 2 * (32 + 2) * 4
    assert one["workers"] is one["rank_peak_cpu_bytes"] is one["exchanged_bytes"] is None
    cell = list(csv.DictReader(Path("out/results.csv").read_text().splitlines()))[1]
    assert [*map(int, cell["rank_peak_cpu_bytes"].split())] == three["rank_peak_cpu_bytes"]


@pytest.mark.slow
def test_four_ranks_train_a_graph_that_fused_cannot_hold(no_report):
    size = "graph.nodes=200_000", "limits.memory=70MiB"
    fused, four = sweep(*size, "engine=fused,distributed", "engine.workers=4")
    assert (fused["status"], four["status"]) == ("oom", "ok"), four["error"]
    assert fused["limit_bytes"] == four["limit_bytes"] == 70 * MIB


@pytest.mark.slow
def test_the_triton_product_passes_the_check_on_two_ranks_under_the_interpreter(no_report):
    if not importlib.util.find_spec("triton"):
        lacking("Triton")
    target = "engine.target=gcnbench.engines.distributed.cuda:DistributedCudaEngine"
    graph = "graph.nodes=50", "graph.features=3", "graph.feature_density=0.5"
    short = "model.layers=1", "train.epochs=1", "train.warmup=0"
    (row,) = sweep("engine=distributed", target, "engine.env.TRITON_INTERPRET=1", *graph, *short)
    assert row["status"] == "ok" and "triton" in row["machine"]["libraries"], row["error"]


@pytest.mark.gpu
def test_a_rank_on_each_gpu_gives_the_losses_of_the_cpu():
    import torch

    sweep("graph.labels=random")
    workers = f"engine.workers={torch.cuda.device_count()}"
    fused, ranks = sweep("graph.labels=random", "engine=distributed", "device=cuda", workers)
    assert ranks["status"] == "ok", ranks["error"]
    assert_same_losses(ranks["losses"], fused["losses"])
    assert ranks["peak_gpu_bytes"] == max(ranks["rank_peak_gpu_bytes"])


def arrays_of(problem):
    x = problem.features
    x = [x.indptr, x.indices, x.data] if sp.issparse(x) else [x]
    own = problem.labels, problem.train_mask, problem.split
    return [*vars(problem.graph).values(), *x, *own, *problem.weights]


@pytest.mark.parametrize("size", [3, 7])
@pytest.mark.parametrize(
    ("keys", "source"),
    [
        ("labels=random classes=7 train_share=0.3", {}),
        ("features=5 train_share=0.8 normalise_features=true", {}),
        ("features=91 feature_density=0.05 normalise_features=true", {}),
        ("features=3 feature_density=0.9", {}),
        ("labels_per_class=4", {"features": np.arange(903.0).reshape(301, 3)}),
        ("", {"features": sp.random_array((301, 9), density=0.2), "split": np.arange(301) // 80}),
    ],
)
def test_ranks_load_exactly_their_rows_of_what_one_process_gets(keys, source, size, monkeypatch):
    monkeypatch.setattr("gcnbench.graphs.files.READ_BYTES", 104)
    monkeypatch.setattr("gcnbench.training.draws.DRAWS_PER_PASS", 13)
    graph = (f"graph.{key}" for key in keys.split())
    model = "model.hidden=3", "model.layers=3", "model.skip=true"
    case, file = case_of(*graph, *model, "seed=5"), Path("graph.npz")
    labels = {"labels": np.arange(301, dtype=np.int32) % 2} if source else {}
    save_dataset(Dataset(random_graph(301, 700, 0, weighted=True), **source, **labels), file)
    whole = make_problem(case, load_dataset(file))

    def work(group):
        return make_problem(case, load_rows(file, group), group=group), part_of(whole, group)

    parts = on_ranks(size, work)
    assert sum(loaded.graph.nodes for loaded, _ in parts) == 301
    for loaded, expected in parts:
        np.testing.assert_equal(arrays_of(loaded), arrays_of(expected))


def test_no_rank_loads_the_whole_graph_or_its_features(monkeypatch):
    """One that did, beside the others' parts, would bring their sum to nearly twice the whole."""
    monkeypatch.setattr("gcnbench.graphs.files.READ_BYTES", 2**14)
    case, file = case_of("graph.features=100", "graph.labels=random"), Path("graph.npz")
    save_dataset(Dataset(random_graph(20_000, 1_000_000, 0)), file)
    entries, features = 2 * 1_000_000 * 4, 20_000 * 100 * 4

    def work(group):
        dataset = load_rows(file, group)
        group.barrier()
        loaded = tracemalloc.get_traced_memory()[1]
        group.barrier()
        return loaded, make_problem(case, dataset, group=group)

    tracemalloc.start()
    try:
        loaded, problem = on_ranks(8, work)[0]
        drawn = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert entries < loaded < 1.4 * entries and features < drawn - entries < 1.4 * features
    assert problem.features.shape == (problem.graph.nodes, 100)


def test_damage_outside_a_ranks_own_rows_is_found():
    graph, file = random_graph(100_000, 200_000, 0), Path("graph.npz")
    save_dataset(Dataset(graph), file)
    file.write_bytes(file.read_bytes().replace(graph.indices[-8:].tobytes(), bytes(32)))
    with pytest.raises(CorruptGraph, match="CRC"):
        StoredArrays(file).rows("indices", slice(0, 10))


@pytest.mark.parametrize("workers", ["0", "1.5", "many", "5000"])
def test_a_bad_number_of_workers_is_refused(workers, capsys):
    assert main(["engine=distributed", f"engine.workers={workers}"]) == 2
    assert f"engine.workers={workers}: give" in capsys.readouterr().err
