"""Labels, weights and splits mean what the user meant, or `fit` asks."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import gcnbench
from gcnbench import UsageError
from gcnbench.graphs.dataset import TRAIN, VALIDATION
from gcnbench.graphs.splits import validation_split
from tests.fitting.graphs import arrays, fit
from tests.helpers import lacking

GIVEN = arrays()
EDGES, X, Y = GIVEN["data"], GIVEN["features"], GIVEN["labels"]
NO_SPLIT = dict.fromkeys(("train", "validation", "test"))
WEIGHTS = 1 + EDGES.sum(axis=0) % 5.0


@pytest.mark.parametrize("names", [(-1, 1), (False, True), (1, 2), ("NA", "EU")])
def test_two_classes_come_back_as_they_were_given(names):
    labels = np.array(names)[Y % 2]
    fitted = fit(labels=labels, epochs=30)
    assert fitted.classes.tolist() == sorted(names) and fitted.predict().dtype == labels.dtype
    assert fitted.test_accuracy == np.mean((fitted.predict() == labels)[GIVEN["test"]]) > 0.7


def test_minus_one_beside_0_and_1_is_settled_by_the_split_or_by_the_user():
    for split in NO_SPLIT, {"train": None}:
        with pytest.raises(UsageError, match=r"'-1' may be a class.* graph.unlabelled=none"):
            fit(labels=Y - 1, **split)
    with pytest.warns(UserWarning, match="Took '-1' as a class, since training nodes have it"):
        assert fit(labels=Y - 1).classes.tolist() == [-1, 0, 1]
    assert fit(labels=Y - 1, train=GIVEN["train"] & (Y > 0)).classes.tolist() == [0, 1]
    assert fit(labels=Y - 1, **NO_SPLIT, unlabelled="none").classes.tolist() == [-1, 0, 1]
    assert fit(labels=Y - 1, **NO_SPLIT, unlabelled=-1).classes.tolist() == [0, 1]


@pytest.mark.parametrize("keys", [{"stop": "best"}, {"recipe": "gcn"}])
def test_validation_without_a_split_takes_a_tenth_of_each_class(keys):
    labels = np.where(np.arange(150) < 10, -1, Y)
    split = next(note for note in fit(labels=labels, **NO_SPLIT, **keys).notes if "Drew" in note)
    held_out = sum(round(size / 10) for size in np.bincount(Y[10:]))
    assert f"{140 - held_out} training, {held_out} validation and 0 test" in split


def test_each_class_has_its_tenth():
    labels = np.repeat([0, 1, 2, 3, -1], [1000, 50, 2, 1, 9])
    split = validation_split(labels, np.random.default_rng(0))
    assert np.bincount(labels[split == VALIDATION]).tolist() == [100, 5, 1]
    assert np.bincount(labels[split == TRAIN]).tolist() == [900, 45, 1, 1]


def test_a_model_that_answers_one_class_is_a_warning():
    for split in {}, NO_SPLIT, {"stop": "best"}:
        with warnings.catch_warnings(record=True, action="always") as caught:
            fit(features=0 * X, **split)
            fit(**split)
        assert ["answers one class" in str(warning.message) for warning in caught] == [True]


def test_a_scipy_matrix_means_what_scipy_says():
    parts = np.r_[WEIGHTS - 0.25, np.full(len(WEIGHTS), 0.25)], np.c_[EDGES, EDGES]
    twice = sp.coo_array(parts, (150, 150))
    expected = fit(data=np.c_[EDGES.T, WEIGHTS], weighted=True).losses
    assert fit(data=twice, weighted=True).losses == expected != fit().losses
    assert twice.nnz == 2 * len(WEIGHTS)


def test_a_pyg_data_gives_its_weights_in_any_form():
    try:
        from torch_geometric.data import Data
    except ImportError:
        lacking("PyTorch Geometric")
    index, weights = torch.tensor(EDGES), torch.tensor(WEIGHTS)
    expected = fit(data=np.c_[EDGES.T, WEIGHTS], weighted=True).losses
    matrix = torch.sparse_coo_tensor(index, weights, (150, 150)).to_sparse_csr()
    for data in [
        Data(edge_index=index, edge_attr=weights),
        Data(edge_index=index, edge_attr=weights[:, None]),
        Data(adj_t=matrix),
    ]:
        assert fit(data=data, weighted=True).losses == expected
    two = Data(edge_index=index, edge_attr=torch.stack([0 * weights, weights], 1))
    assert fit(data=two, weighted=True, edge_feature=2).losses == expected
    for data, message in (two, "graph.edge_feature"), (Data(edge_index=index), "no weights"):
        with pytest.raises(UsageError, match=message):
            fit(data=data, weighted=True)


def test_a_guess_is_a_warning_once_from_the_callers_line():
    with warnings.catch_warnings(record=True, action="always") as caught:
        fitted = gcnbench.fit(EDGES, features=X, labels=np.where(Y == 2, 99, Y), hidden=16)
        fitted.predict()
    (warning,) = caught
    assert "graph.unlabelled=99" in str(warning.message) and warning.filename == __file__
