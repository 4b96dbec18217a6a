"""Uses one `SparseProduct` from two threads and from forked workers; fails on a wrong result."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose
from torch.utils.data import DataLoader

from gcnbench.nn import SparseProduct

ROWS, COLUMNS, WIDTH = 3000, 2000, 32  # enough for torch to copy on several threads
PATIENCE = 120  # seconds

torch.set_num_threads(2)
matrix = sp.random_array((ROWS, COLUMNS), density=0.005, format="csr")
product = SparseProduct(matrix)


def check(seed):
    rng = np.random.default_rng(seed)
    x, upstream = (rng.random((WIDTH, n), np.float32).T for n in (COLUMNS, ROWS))  # not contiguous
    tensor = torch.from_numpy(x).requires_grad_()
    out = product(tensor)
    (gradient,) = torch.autograd.grad(out, tensor, torch.from_numpy(upstream))
    assert_allclose(out.detach().numpy(), matrix @ x, rtol=1e-5)
    assert_allclose(gradient.numpy(), matrix.T @ upstream, rtol=1e-5)
    assert torch.get_num_threads() == (1 if torch.utils.data.get_worker_info() else 2)
    return seed


def check_in_a_child():
    child = multiprocessing.get_context("fork").Process(target=check, args=[0], daemon=True)
    child.start()
    child.join(PATIENCE)
    assert child.exitcode == 0, child.exitcode


# torch imports modules in its first backward pass, and a fork amid an import can hang any child.
one = torch.ones(1, requires_grad=True)
one.backward(torch.ones(1))

with ThreadPoolExecutor(2) as pool:
    checks = pool.map(check, range(60))
    check_in_a_child()  # while those threads compile or multiply
    assert list(checks) == list(range(60))

check(0)  # this thread has OpenMP threads of its own from here on
check_in_a_child()
loader = DataLoader(
    range(4), None, num_workers=2, collate_fn=check, multiprocessing_context="fork",
    timeout=PATIENCE,
)  # fmt: skip
assert list(loader) == list(range(4))
check(1)
