"""Free functions over arrays: Numba's in `cpu`, and Triton's in `gpu`."""

import os

MAX_ATTENTION_WIDTH = 4096  # its kernels hold a whole row, and wider ones take long to compile

_FIRST_PROCESS = os.getpid()


def forked() -> bool:
    """GNU OpenMP's threads do not survive a fork, and Numba ends a child that asks for them."""
    return os.getpid() != _FIRST_PROCESS
