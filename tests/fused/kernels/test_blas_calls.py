"""Each of Numba's threads keeps the BLAS to itself, and no more call it than it has room for."""

import ctypes
import threading
import time
from types import SimpleNamespace

import numba
import numpy as np
import pytest
import scipy

from gcnbench.fused.kernels.cpu import blas_calls
from gcnbench.fused.kernels.cpu.steps import blas, passes
from gcnbench.fused.kernels.cpu.steps.tiles import TILE, per_node, per_thread, shared
from gcnbench.fused.kernels.cpu.threads import borrowed

PARTS, WIDTH, USERS_SETTING = 3, 16, 8
BOUNDS = np.arange(PARTS + 1)


def ones(*shape):
    return np.ones(shape, np.float32)


def two_products(x, out):
    rows, weights = per_node(x), shared(ones(WIDTH, WIDTH))
    steps = [
        passes.bind_step(blas.multiply, blas.SGEMM, rows, weights, blas.AS_IS, 0, per_node(out)),
        passes.bind_step(blas.add_outer, blas.SGEMM, rows, rows, per_thread(ones(PARTS, 16, 16))),
    ]
    tiles = np.array([(TILE * part, TILE) for part in range(PARTS)])
    return passes.bind_pass(steps, passes.Schedule(tiles, BOUNDS))


@pytest.fixture
def library():
    """The settings of a BLAS that keeps one for each thread, and has room for one caller."""
    settings, seen = {}, SimpleNamespace(callers=[])

    def change(threads):
        settings[threading.get_ident()] = threads
        if threads == 1:
            time.sleep(0.02)  # another thread would come in now
            seen.callers.append([*settings.values()].count(1))
        return 0

    def read(_):
        return settings.get(threading.get_ident(), USERS_SETTING)

    functions = [*map(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int), (read, change))]
    real = blas_calls._TABLE[:3]
    blas_calls._TABLE[:3] = [*(ctypes.cast(f, ctypes.c_void_p).value for f in functions), 1]
    seen.settings = settings
    yield seen
    blas_calls._TABLE[:3] = real


def test_every_call_has_one_thread_and_waits_for_room(library):
    x, out = ones(PARTS * TILE, WIDTH), ones(PARTS * TILE, WIDTH)
    with borrowed(PARTS) as threads:
        two_products(x, out)()
    assert (out == WIDTH).all()
    assert library.callers == [1] * 2 * PARTS
    assert set(library.settings.values()) == {USERS_SETTING}
    assert len(library.settings) == threads or numba.threading_layer() == "tbb"


def test_the_wheels_openblas_gets_64_callers():
    built = scipy.show_config("dicts")["Build Dependencies"]["blas"]
    if "MAX_THREADS=64" not in built.get("openblas configuration", ""):
        pytest.skip("SciPy has another BLAS")
    assert blas_calls._TABLE[blas_calls._CALLERS] == 64
