"""torch modules: the models that gcnbench trains, and our sparse product for models of your own."""

from typing import Any

import gcnbench.kernels  # noqa: F401  (it notes this process, to tell a later fork by)

__all__ = ["SparseProduct"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, since it needs Numba and the torch engines do not."""
    if name != "SparseProduct":
        raise AttributeError(f"module 'gcnbench.nn' has no attribute {name!r}")
    from gcnbench.nn.product import SparseProduct

    return SparseProduct
