"""The models in float64, written from their formulas. It imports no engine, module or kernel."""

from typing import Any

from gcnbench.reference.sparse_gcn import Reference
from gcnbench.targets import load_target
from gcnbench.training.protocol import Problem


def reference_for(problem: Problem) -> Any:
    """It has `mask_rates`, `derivatives(weights, masks)` and `logits(weights)`."""
    dense = "gcnbench.reference.dense:FamilyReference"
    return (Reference if problem.plain_gcn else load_target(dense))(problem)
