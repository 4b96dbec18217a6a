"""Numba's threads in a process that is not ours: shared between callers, and left as they were."""

import functools
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numba
import scipy.linalg.cython_blas  # noqa: F401  (loads the kernels' BLAS, so that it can be limited)
from threadpoolctl import ThreadpoolController

from gcnbench.fused.kernels import forked

# Held to compile and to use Numba's threads. Its fallback pool aborts if two callers share it, and
# a child forked amid compiling would inherit the compiler's locks with nobody to release them.
NUMBA = threading.RLock()
if sys.platform != "win32":
    os.register_at_fork(
        before=NUMBA.acquire, after_in_parent=NUMBA.release, after_in_child=NUMBA.release
    )

_libraries = functools.cache(ThreadpoolController)  # finding them takes milliseconds


def usable(threads: int) -> int:
    return 1 if forked() else min(threads, numba.config.NUMBA_NUM_THREADS)


@contextmanager
def borrowed(threads: int) -> Iterator[int]:
    """Gives the number of threads to use. Each of them calls BLAS on its own tiles."""
    threads = usable(threads)
    with NUMBA, ExitStack() as undo:
        if torch := sys.modules.get("torch"):  # starting Numba's threads resets its count
            undo.callback(_restore_torch, torch.get_num_threads())
        undo.enter_context(_libraries().select(user_api="blas").limit(limits=1))
        if not forked():
            undo.callback(numba.set_num_threads, numba.get_num_threads())
            numba.set_num_threads(threads)
        yield threads


def _restore_torch(threads: int) -> None:
    torch = sys.modules["torch"]
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
