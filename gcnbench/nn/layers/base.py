"""What the three convolutions share: PyG's `MessagePassing` arguments, and their linear maps."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from gcnbench.nn.layers import plain
from gcnbench.nn.layers.edges import Edges

if TYPE_CHECKING:
    MessagePassing = nn.Module
else:
    try:
        from torch_geometric.nn import MessagePassing
    except ImportError:
        MessagePassing = nn.Module

REDUCTIONS = {"add": "sum", "sum": "sum", "mean": "mean", "max": "max", "min": "min"}


class Conv(MessagePassing):
    """PyG's tools find graph layers by that class. Only its explainers' mask is used here."""

    in_channels: Any
    out_channels: int
    node_dim = -2
    explain: bool | None = None  # set by the explainers, with the mask for `explain_message`
    explain_message: Any
    __repr__, __setstate__ = nn.Module.__repr__, nn.Module.__setstate__

    def __init__(
        self, aggr: Any, *, aggr_kwargs: dict[str, Any] | None = None,
        flow: str = "source_to_target", decomposed_layers: int = 1,
    ) -> None:  # fmt: skip
        """`decomposed_layers` only saves PyG memory, and has no effect here."""
        nn.Module.__init__(self)
        if flow not in ("source_to_target", "target_to_source"):
            raise ValueError(f"flow must be 'source_to_target' or 'target_to_source', not {flow!r}")
        self.aggr, self.flow = aggr if isinstance(aggr, str) else None, flow
        if not self.reduction:
            from torch_geometric.nn.resolver import aggregation_resolver

            self.aggr_module = aggregation_resolver(aggr, **(aggr_kwargs or {}))

    @property
    def reduction(self) -> str | None:
        return REDUCTIONS.get(str(self.aggr))

    def multiplies(self, edges: Edges) -> bool:
        """Whether PyG would take a matrix product, in place of sending messages."""
        return edges.is_matrix and bool(self.reduction) and not self.explain

    def aggregate(self, messages: Tensor, receivers: Tensor, nodes: int) -> Tensor:
        """The edges run along `node_dim`."""
        if self.explain:
            messages = self.explain_message(messages, nodes)
        if not self.reduction:
            # With int32 indices, torch gets the gradient of PyG's scatter wrong.
            return self.aggr_module(messages, receivers.long(), dim_size=nodes, dim=self.node_dim)
        out = plain.scatter(messages.movedim(self.node_dim, -2), receivers, nodes, self.reduction)
        return out.movedim(-2, self.node_dim)

    def on_kernels(self) -> bool:
        return not (self.explain or self.lacks_kernels())

    def lacks_kernels(self) -> str | None:
        """The argument for whose sake this layer always runs in plain torch."""
        return None if self.reduction in ("sum", "mean") else "its aggregation"

    def reset_parameters(self) -> None:
        for child in self.children():
            child.reset_parameters()  # type: ignore[operator]

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}"


class GlorotLinear(nn.Linear):
    def reset_parameters(self) -> None:
        if self.weight.numel():
            nn.init.xavier_uniform_(self.weight)


class _LazyGlorotLinear(nn.LazyLinear, GlorotLinear):
    cls_to_become = GlorotLinear


def linear(inputs: int, outputs: int, bias: bool) -> nn.Linear:
    """As in PyG, -1 inputs are taken from the first call."""
    return nn.Linear(inputs, outputs, bias) if inputs > 0 else nn.LazyLinear(outputs, bias)


def glorot_linear(inputs: int, outputs: int) -> nn.Linear:
    return GlorotLinear(inputs, outputs, False) if inputs > 0 else _LazyGlorotLinear(outputs, False)


def has_hooks(module: nn.Module) -> bool:
    forward = module._forward_pre_hooks or module._forward_hooks
    return bool(forward or module._backward_pre_hooks or module._backward_hooks)


def can_bypass(lin: nn.Module, x: Tensor, bias: bool = False) -> bool:
    """Whether its weight, with its `bias`, says all that it does. Not once pruned or wrapped."""
    kind = type(lin)
    if not (kind in _LINEAR or (kind.__module__, kind.__name__) == _PYG_LINEAR):
        return False
    if "forward" in vars(lin) or not (bias or lin.bias is None):
        return False
    if lin._forward_pre_hooks:  # a lazy layer's removes itself
        with torch.no_grad():
            lin(torch.empty(0, x.shape[-1], dtype=x.dtype, device=x.device))
    return not has_hooks(lin)


_LINEAR = nn.Linear, nn.LazyLinear, GlorotLinear, _LazyGlorotLinear
_PYG_LINEAR = "torch_geometric.nn.dense.linear", "Linear"
