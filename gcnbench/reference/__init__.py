"""The models in float64, written from their formulas. It imports no engine, module or kernel."""

from typing import Any

from gcnbench.reference.sparse_gcn import Reference
from gcnbench.targets import load_target
from gcnbench.training.problem import Problem


def reference_for(problem: Problem) -> Any:
    """It has `mask_rates`, `derivatives(weights, masks)` and `logits(weights)`."""
    if problem.plain_gcn:
        return Reference(problem)
    # Loaded by name, since it needs torch and the plain GCN may not.
    return load_target("gcnbench.reference.dense:DenseReference")(problem)
