"""The quick form of every study, and the pieces that only studies use."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from gcnbench.cli.main import main
from gcnbench.config.studies import STUDIES
from gcnbench.graphs.communities import planted_communities
from gcnbench.graphs.dataset import TRAIN, Dataset
from gcnbench.graphs.graph import Graph
from gcnbench.graphs.karate import karate_club
from gcnbench.studies.cotraining import add_confident_nodes
from gcnbench.studies.expressiveness import colour_refinement
from gcnbench.studies.lowpass import Filter
from gcnbench.studies.walks import absorption_scores, harmonic_scores
from gcnbench.training.inputs import make_problem
from tests.helpers import UNTRACKED, make_case, mlflow_runs, public_data

SMALL = "graph=blocks", "graph.nodes=400", "graph.edges_per_node=4", "engine=torch", "train.lr=0.1"


def study(name, *words):
    assert main(["study", name, "--quick", "out=out", *words]) == 0
    found = json.loads(Path("out/study.json").read_text())
    for chart in found["charts"]:
        assert Path(f"out/{chart['name']}.png").stat().st_size > 10_000
    assert found["charts"] and "quick form" in Path("out/report.md").read_text()
    return found["rows"]


def means(name, *words, table=""):
    rows = study(name, UNTRACKED, *words)
    return {row["name"]: row["mean"] for row in rows if row["table"].startswith(table)}


def test_every_study_has_a_test():
    assert all(f"test_{name}" in globals() for name in STUDIES)


def test_accuracy():
    """Also tracking, resuming, `report` and `sync`, which all studies share."""
    words = "graph=cora", f"data_dir={public_data()}", "engine=scipy"
    fixed, shuffled, spread, _ = study("accuracy", *words)
    assert [row["published"] for row in (fixed, shuffled, spread)] == [81.5, 80.1, 68.0]
    trials = Path("out/trials.jsonl").read_text().splitlines()
    runs = [json.loads(line)["accuracy"] for line in trials[:2]]
    assert fixed["mean"] == pytest.approx(np.mean(runs)) and fixed["mean"] > 50
    assert fixed["standard_error"] == pytest.approx(abs(runs[0] - runs[1]) / 2)
    assert 66 < spread["mean"] < 74

    Path("out/trials.jsonl").write_text("\n".join(trials)[:-20])
    assert study("accuracy", *words)[:2] == [fixed, shuffled]
    assert Path("out/trials.jsonl").read_text().splitlines()[4:] == trials[3:]
    Path("out/accuracy.png").unlink()
    assert main(["report", "out"]) == 0 == main(["sync", "out"])
    client, (run,) = mlflow_runs()
    assert run.data.metrics["Test_accuracy/cora/GCN_fixed_split"] == fixed["mean"]
    assert {"accuracy.png", "study.json"} <= {
        f.path for f in client.list_artifacts(run.info.run_id)
    }
    assert Path("out/accuracy.png").exists()


def test_recipes():
    found = means("recipes", *SMALL, "train.epochs=50")
    assert list(found) == ["sgc", "gat", "sage"] and min(found.values()) > 50


def test_propagation():
    found = means("propagation", *SMALL)
    assert found["Renormalised"] == found["λ = 1"] == found["Graph, 2 layers"] > found["MLP"] + 10
    assert len(found) == 7 + 10 + 8


def test_depth():
    found = means("depth", *SMALL)
    assert found["Plain, 2 layers"] == found["Residual, 2 layers"] > 60
    assert found["Plain, 3 layers"] != found["Residual, 3 layers"] and len(found) == 9


def test_smoothing():
    rows = study("smoothing", UNTRACKED, *SMALL)
    energy = [row["mean"] for row in rows if row["table"] == "Dirichlet energy"]
    weak, _, strong = np.reshape(energy, (3, -1))
    assert weak[0] == 100 and (np.diff(strong) < 0).all() and (strong[1:] < weak[1:]).all()


def test_spectrum():
    found = means("spectrum")
    largest = nx.normalized_laplacian_spectrum(nx.karate_club_graph(), weight=None).max()
    assert found["Largest eigenvalue, without self-loops"] == pytest.approx(largest, rel=1e-5)
    assert found["Largest eigenvalue, with self-loops"] < largest - 0.2


def test_lowpass():
    found = means("lowpass", *SMALL, table="Test accuracy")
    assert found["Noise 0.05, 5% kept"] > found["Noise 0.05, 100% kept"] + 10


def test_cotraining():
    found = means("cotraining", *SMALL)
    assert found["GCN, 20 a class"] > found["GCN, 1 a class"] != found["Co-training, 1 a class"]


def test_karate():
    found = {(row["graph"], row["name"]): row["mean"] for row in study("karate", UNTRACKED)}
    assert found["karate", "Colours on 34 nodes"] == 27
    assert found["hexagon and K3,3", "GIN"] == 100
    assert (
        found["hexagon and K3,3", "Mean aggregator"]
        == found["hexagon and two triangles", "GIN"]
        == 0
    )


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("acuracy", "Did you mean accuracy"),
        ("karate study.seeds=0", "study.seeds=0: give a whole number"),
        ("depth graph=random", "graph=random has no labels"),
        ("spectrum graph=random graph.nodes=2e4", "up to 10,000 nodes"),
    ],
)
def test_bad_input(words, text, capsys):
    assert main(["study", *words.split(), UNTRACKED]) == 2
    assert text in capsys.readouterr().err


def path_problem():
    graph = Graph.from_edges(6, np.array([[0, 1], [1, 2], [2, 3], [3, 4]]))
    split = np.array([TRAIN, 0, 0, 0, TRAIN, 0], np.uint8)
    return make_problem(make_case(), Dataset(graph, None, np.array([0, 1, 1, 0, 1, 1]), split))


def test_label_propagation_is_linear_along_a_path():
    np.testing.assert_allclose(
        harmonic_scores(path_problem())[:, 1], [0, 0.25, 0.5, 0.75, 1, 0], atol=1e-6
    )


def test_the_walk_solves_its_system_and_never_reads_held_out_labels():
    problem = path_problem()
    system = nx.laplacian_matrix(nx.from_scipy_sparse_array(problem.graph.adjacency())).toarray()
    expected = np.linalg.inv(system + 1e-6 * np.eye(6))[:, [0, 4]]
    np.testing.assert_allclose(absorption_scores(problem), expected, rtol=1e-8)
    add_confident_nodes(problem, layers=6)
    assert problem.train_mask.tolist() == [1, 1, 0, 1, 1, 0]
    assert problem.labels[[1, 3]].tolist() == [0, 1]


def test_keeping_every_frequency_changes_nothing():
    dataset = planted_communities(100, 300, 0)
    filtering = Filter(make_case({"classes": 4, "train_share": 0.3}), dataset)
    np.testing.assert_allclose(
        filtering.dataset(0, 100, 0).features, dataset.features[filtering.used], atol=1e-4
    )


@pytest.mark.filterwarnings("ignore:The hashes produced")
def test_colours_are_those_of_networkx():
    hashes = nx.weisfeiler_lehman_subgraph_hashes(nx.karate_club_graph(), iterations=10)
    theirs, ours = [own[-1] for own in hashes.values()], colour_refinement(karate_club().graph)
    assert len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs))
