"""The sparse product against SciPy's in float64."""

import gc

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from gcnbench.fused.kernels.gpu import product, schedule
from gcnbench.fused.kernels.gpu.product import sparse_product
from gcnbench.models.torch_parts.sparse import csr_product, with_values


def sparse(lengths, columns, device, index=torch.int32):
    rng = np.random.default_rng(0)
    indices = np.concatenate([np.sort(rng.choice(columns, n, replace=False)) for n in lengths])
    return torch.sparse_csr_tensor(
        torch.tensor([0, *np.cumsum(lengths)], dtype=index),
        torch.tensor(indices, dtype=index),
        torch.tensor(rng.normal(size=len(indices)), dtype=torch.float32),
        (len(lengths), columns),
        check_invariants=True,
    ).to(device)


def assert_right(matrix, x, multiply=sparse_product):
    parts = matrix.values().double(), matrix.col_indices(), matrix.crow_indices()
    exact = sp.csr_array(tuple(part.cpu().numpy() for part in parts), matrix.shape)
    dense = x.double().cpu().numpy()
    # A hub's terms may cancel, and cuSPARSE adds them in any order, so the terms set the scale.
    expected, allowed = exact @ dense, 1e-6 * (abs(exact) @ abs(dense))
    torch.full(expected.shape, torch.nan, device=x.device)  # the result may get this memory
    found = multiply(matrix, x).cpu().numpy()
    assert found.shape == expected.shape and (abs(found - expected) <= allowed).all()


@pytest.mark.parametrize("width", [1, 2, 7, 32, 130])
def test_rectangular_with_hubs_and_empty_rows(device, short_pieces, width):
    piece = schedule.PIECE
    lengths = [0, piece, 3, 70 * piece + 1, piece + 1, 1, 2 * piece, 0]
    matrix = sparse(lengths if width < 100 else lengths[4:], 71 * piece, device)
    x = torch.randn(matrix.shape[1], width, device=device)
    assert_right(matrix, x)
    assert_right(matrix, x, csr_product)


def test_a_hub_of_real_size_with_wide_indices_and_a_strided_operand(device):
    matrix = sparse([2, schedule.PIECE + 9, 0], 200, device, torch.int64)
    assert_right(matrix, torch.randn(4, 200, device=device).T)


def test_no_entries(device):
    assert_right(sparse([0, 0], 3, device), torch.randn(3, 4, device=device))


def test_shapes_that_do_not_fit_are_refused(device):
    with pytest.raises(ValueError, match="cannot multiply"):
        sparse_product(sparse([1], 3, device), torch.ones(2, 4, device=device))


def test_a_schedule_serves_fresh_values_and_goes_with_its_matrix(device, monkeypatch):
    made = []
    monkeypatch.setattr(
        product, "longest_first", lambda rows: made.append(1) or schedule.longest_first(rows)
    )
    gc.collect()
    before = len(product._schedules)
    matrix, x = sparse([3, 0, 5], 9, device), torch.randn(9, 4, device=device)
    for _ in range(3):
        assert_right(with_values(matrix, torch.randn(8, device=device)), x)
    assert (len(made), len(product._schedules)) == (1, before + 1)
    del matrix
    gc.collect()
    assert len(product._schedules) == before


def test_offsets_past_int32(device, tmp_path):
    """On the CPU the 8 GiB operand is a file with a hole in it."""
    shape = 2**26 + 5, 32
    if device == "cpu":
        x = torch.from_numpy(np.memmap(tmp_path / "x", np.float32, "w+", shape=shape))
    else:
        torch.cuda.empty_cache()  # what earlier tests left there counts as taken
        if torch.cuda.mem_get_info()[0] < 9 * 2**30:
            pytest.skip("needs 9 GiB on the device")
        x = torch.empty(shape, device=device)
    x[-1] = torch.arange(32.0)
    indptr, column = (torch.tensor(v, dtype=torch.int32) for v in ([0, 1], [len(x) - 1]))
    matrix = torch.sparse_csr_tensor(indptr, column, [2.0], (1, len(x)), check_invariants=True)
    assert sparse_product(matrix.to(device), x).tolist() == [list(range(0, 64, 2))]
