"""How large a graph can you train a GCN on, how fast, and where does memory run out?"""

import importlib
from typing import Any

from gcnbench.version import __version__ as __version__

# Loaded on first use: a worker imports this package too, and may have no Hydra.
_HOMES = {
    "run": "harness.api",
    "capacity": "harness.api",
    "predict": "harness.api",
    "compare": "harness.api",
    "load_results": "harness.api",
    "fit": "fitting.fit",
    "plan": "fitting.planning",
    "load_model": "fitting.loading",
    "node_ids": "fitting.data",
    "Result": "results.record",
    "UsageError": "base.errors",
    "Unsupported": "base.errors",
    "Graph": "graphs.graph",
    "Problem": "training.problem",
    "Engine": "training.engine",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "nn":  # not in __all__, since it imports torch
        return importlib.import_module("gcnbench.nn")
    if name not in _HOMES:
        raise AttributeError(f"module 'gcnbench' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gcnbench.{_HOMES[name]}"), name)
