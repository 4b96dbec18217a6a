import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

from gcnbench.nn import SparseProduct
from tests.helpers import ROOT

DENSE = np.array([[1, 0, 0, 2, 0, 0], [0, 3, 0, 0, 0, 4], [0, 0, 0, 0, 0, 0], [5, 0, 6, 0, 7, 0]])
COMPRESSED = ["csr", "csc", "bsr", "torch csr", "torch csc", "torch bsr", "torch bsc"]
LAYOUTS = [*COMPRESSED, "coo", "torch coo", "dia", "dok", "lil"]
FAR = 10**9

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* tensor support:UserWarning")


@given(st.integers(1, 400), st.integers(1, 400), st.sampled_from([0, 2, 7, 32, 150]))
def test_sparse_product_and_its_gradient(rows, columns, width):
    matrix = sp.random_array((rows, columns), density=0.05, rng=np.random.default_rng(rows))
    x = torch.randn(width, columns).T.requires_grad_()  # not contiguous
    upstream, dense = torch.randn(rows, width), torch.tensor(matrix.toarray()).float()
    product = SparseProduct(matrix)(x)
    product.backward(upstream)
    torch.testing.assert_close(product, dense @ x)
    torch.testing.assert_close(x.grad, dense.T @ upstream)


def test_sparse_product_from_torch_tensors():
    path = SparseProduct.gcn(torch.tensor([[0, 1, 1], [1, 0, 2]]), nodes=3)
    first_column = path(torch.eye(3, 2))[:, 0]
    torch.testing.assert_close(first_column, torch.tensor([1 / 2, 6**-0.5, 0]))
    dense, x = torch.tensor([[0.0, 2], [3, 0], [0, 4]]), torch.randn(2, 2)
    for matrix in dense.to_sparse(), dense.to_sparse_csr():
        torch.testing.assert_close(SparseProduct(matrix)(x), dense @ x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SparseProduct(np.eye(3)), "sparse"),
        (lambda: SparseProduct(sp.eye_array(3))(torch.ones(4, 2)), "3 x width"),
        (lambda: SparseProduct(sp.eye_array(3))(torch.ones(3, 2).double()), "float32"),
        (lambda: SparseProduct(torch.eye(3).to_sparse().requires_grad_()), "detach"),
        (lambda: SparseProduct.gcn([[0], [3]], nodes=3), "from 0 to 2"),
        (lambda: SparseProduct.gcn(np.empty((2, 0), int), nodes=-1), "nodes must be from 0"),
        (lambda: SparseProduct(1j * sp.eye_array(3)), "real numbers"),
        (lambda: SparseProduct(sp.coo_array((1, 2**31))), "too large"),
        (lambda: SparseProduct(torch.eye(3).to_sparse(1)), "both dimensions"),
        (lambda: SparseProduct(torch.ones(2, 2, 2).to_sparse_csr()), "2-D"),
        (lambda: SparseProduct(sp.csc_array(([1.0], [FAR], [0, 1]), (3, 1))), "has 3 rows"),
        (lambda: SparseProduct(sp.csr_array(([1.0], [9], [0, 1]), (1, 3))), "indices"),
    ],
)
def test_sparse_product_refuses(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def in_layout(name, dense=DENSE):
    blocks = {"blocksize": (2, 3)} if "bs" in name else {}
    if name.startswith("torch"):
        return torch.as_tensor(dense).to_sparse(
            layout=getattr(torch, f"sparse_{name[-3:]}"), **blocks
        )
    return getattr(sp, f"{name}_array")(dense, **blocks)


def altered(name, **changes):
    """DENSE, with functions applied to its raw arrays and nothing checked."""
    matrix = in_layout(name)
    if name == "torch coo":
        arrays = {"coords": matrix.indices()}
    elif name in ("torch csr", "torch bsr"):
        arrays = {"indptr": matrix.crow_indices(), "indices": matrix.col_indices()}
    elif name.startswith("torch"):
        arrays = {"indptr": matrix.ccol_indices(), "indices": matrix.row_indices()}
    else:
        for part, change in changes.items():
            setattr(matrix, part, change(np.array(getattr(matrix, part))))
        return matrix
    arrays["data"] = matrix.values()
    for part, change in changes.items():
        arrays[part] = torch.tensor(change(arrays[part].numpy()))
    if name == "torch coo":
        return torch.sparse_coo_tensor(*arrays.values(), DENSE.shape, check_invariants=False)
    return torch.sparse_compressed_tensor(
        *arrays.values(), DENSE.shape, layout=matrix.layout, check_invariants=False
    )


def put(place, value):
    def change(array):
        array[place] = value
        return array

    return change


def shorten(array):
    return array[:-1]


def as_dense(matrix):
    return SparseProduct(matrix)(torch.eye(matrix.shape[1])).numpy()


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_its_matrix(name):
    for dense in DENSE, DENSE > 0, 0.5 * DENSE, 0 * DENSE:
        np.testing.assert_array_equal(as_dense(in_layout(name, dense)), dense)


def test_unusual_but_valid_matrices():
    halves = torch.tensor(DENSE, dtype=torch.bfloat16).to_sparse()
    np.testing.assert_array_equal(as_dense(halves), DENSE)
    repeated = torch.sparse_coo_tensor([[0, 0, 0], [1, 0, 1]], [1.0, 2, 4])
    np.testing.assert_array_equal(as_dense(repeated), [[2, 5]])
    outside = sp.dia_array((np.ones((2, 2)), [0, 2**31 - 1]), (2, 2))
    np.testing.assert_array_equal(as_dense(outside), np.eye(2))
    spare = altered("csr", indices=lambda a: np.append(a, FAR), data=lambda a: np.append(a, 1))
    np.testing.assert_array_equal(as_dense(spare), DENSE)
    assert spare.indices[-1] == FAR  # the caller's matrix is left alone


@pytest.mark.parametrize("name", COMPRESSED)
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"indices": put(0, FAR)}, f"indices hold {FAR}"),
        ({"indices": put(-1, -1)}, "indices hold -1"),
        ({"indptr": put(0, 1)}, "pointers must start at 0"),
        ({"indptr": put(1, FAR)}, "pointers decrease at .* 1"),
        ({"indptr": put(-1, 0)}, "pointers decrease"),
        ({"indptr": put(-1, FAR)}, f"pointers end at {FAR}"),
        ({"indptr": shorten}, "need . .* pointers, not"),
        ({"data": shorten}, "indices for . values"),
    ],
)
def test_a_broken_compressed_matrix_is_refused(name, changes, message):
    matrix = altered(name, **changes)
    with pytest.raises(ValueError, match=message):
        SparseProduct(matrix)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("csr", {"indices": put(0, 6)}, "column indices hold 6, but the matrix has 6 columns"),
        ("csc", {"indices": put(0, 4)}, "row indices hold 4, but the matrix has 4 rows"),
        ("csr", {"indices": lambda a: a + 0.5}, "must be 1-D integers"),
        ("csc", {"data": lambda a: a[:, None]}, "values must be 1-D"),
        ("bsr", {"indices": put(0, 2)}, "has 2 block columns"),
        ("bsr", {"data": lambda a: np.ones((len(a), 2, 4))}, "do not tile"),
        ("torch bsc", {"data": lambda a: np.ones((len(a), 3, 3))}, "do not tile"),
        ("torch csr", {"indptr": put(-1, 6)}, "end at 6, but there are 7 values"),
        ("coo", {"coords": put((0, 0), FAR)}, f"row indices hold {FAR}"),
        ("coo", {"coords": put((1, 0), -1)}, "column indices hold -1"),
        ("coo", {"data": shorten}, "7 row indices for 6 values"),
        ("torch coo", {"coords": put((0, 0), -1)}, "row indices hold -1"),
        ("torch coo", {"coords": put((1, 0), 6)}, "column indices hold 6"),
        ("dia", {"offsets": shorten}, "diagonal offsets for"),
        ("dia", {"offsets": np.zeros_like}, "duplicate"),
        ("lil", {"rows": put(0, [0, FAR])}, f"column indices hold {FAR}"),
        ("lil", {"rows": shorten}, "3 lists of indices for 4 rows"),
        ("lil", {"data": put(2, [1] * 1000)}, "as many values as column indices"),
    ],
)
def test_other_broken_matrices_are_refused(name, changes, message):
    matrix = altered(name, **changes)
    with pytest.raises(ValueError, match=message):
        SparseProduct(matrix)


@pytest.mark.parametrize(("key", "message"), [((4, 0), "hold 4"), (1, "a row and a column")])
def test_a_broken_dictionary_of_keys_is_refused(key, message):
    matrix = in_layout("dok")
    matrix.setdefault(key, 1)
    with pytest.raises(ValueError, match=message):
        SparseProduct(matrix)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("layer", ["default", pytest.param("workqueue", marks=pytest.mark.slow)])
def test_threads_and_forked_workers_get_the_right_product(layer):
    """In a process of its own, since Numba picks its threading layer once."""
    env = {**os.environ, "NUMBA_THREADING_LAYER": layer}
    command = [sys.executable, "-m", "tests.concurrent_products"]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
