"""What `fused` runs a problem on: our kernels, or else torch on our sparse product."""

from collections.abc import Callable
from typing import Any

from gcnbench.fused.kernels import MAX_ATTENTION_WIDTH
from gcnbench.models.layers import Widths
from gcnbench.models.model import Model
from gcnbench.training.problem import Problem


def kernels_take(model: Model, widths: Widths, inference: bool) -> bool:
    widest = max(model.hidden_width(widths.hidden), widths.classes)
    too_wide = model.propagation.kind == "attention" and widest > MAX_ATTENTION_WIDTH
    return (inference or model.has_fixed_edges) and not too_wide


def runs_on_kernels(problem: Problem) -> bool:
    return kernels_take(problem.model, problem.widths, problem.inference)


def network_for(problem: Problem) -> Callable[..., Any]:
    """Only the libraries that it runs on are imported."""
    if runs_on_kernels(problem):
        from gcnbench.fused.runner.network import PlannedNetwork

        return PlannedNetwork
    from gcnbench.fitting.on_torch import OnTorch

    return OnTorch
