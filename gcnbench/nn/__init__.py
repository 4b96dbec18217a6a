"""Our kernels as torch modules, for models of your own."""

import importlib
from typing import Any

import gcnbench.fused.kernels  # noqa: F401  (it notes this process, to tell a later fork by)

# Loaded on first use, since `fit` needs only the product.
_HOMES = {
    "accelerate": "acceleration",
    "GCNConv": "layers.gcn_conv",
    "SAGEConv": "layers.sage_conv",
    "GATConv": "layers.gat_conv",
    "SparseProduct": "product",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gcnbench.nn' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gcnbench.nn.{_HOMES[name]}"), name)
