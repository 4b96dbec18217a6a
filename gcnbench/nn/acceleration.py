"""`gcnbench.nn.accelerate`: move the layers of any module onto our kernels."""

import functools
import sys
from typing import Any, NamedTuple, TypeVar

from torch import nn

from gcnbench.nn.layers import between
from gcnbench.nn.layers.base import Conv, has_hooks
from gcnbench.nn.layers.gat_conv import GATConv
from gcnbench.nn.layers.gcn_conv import GCNConv
from gcnbench.nn.layers.sage_conv import SAGEConv

M = TypeVar("M", bound=nn.Module)

_PYG_HOOKS = "propagate", "message", "aggregate", "message_and_aggregate", "edge_update"


class Swap(NamedTuple):
    name: str  # as `named_modules` gives it
    kind: str
    left_because: str | None  # None if it now runs on our kernels

    def __str__(self) -> str:
        what = f"{self.name or 'the model'} ({self.kind})"
        return f"left {what}: {self.left_because}" if self.left_because else f"swapped {what}"


def accelerate(model: M, verbose: bool = False) -> M:
    """Swap PyG's `GCNConv`, `SAGEConv` and `GATConv`, norms and dropout for ours, in place.

    Parameters, buffers, hooks and the keys of the `state_dict` stay as they are. With `verbose`,
    it prints what it swapped, and what it left and why.
    """
    swaps = swap_layers(model)
    if verbose:
        print("\n".join(map(str, swaps)) or "The model has no layer that gcnbench has kernels for.")
    return model


def swap_layers(model: nn.Module) -> list[Swap]:
    if not isinstance(model, nn.Module):
        raise TypeError(f"accelerate takes a torch.nn.Module, not {type(model).__name__}")
    twins, swaps = _twins(), []
    for name, module in list(model.named_modules()):
        kind = type(module)
        if kind in twins:
            swaps.append(Swap(name, kind.__name__, _swap(module, twins[kind])))
        elif kind in twins.values():
            swaps.append(Swap(name, kind.__name__, _lack(module)))
        elif isinstance(module, tuple(twins)):
            swaps.append(Swap(name, kind.__name__, "it is a subclass, which may compute otherwise"))
        elif _is_graph_layer(module):
            swaps.append(Swap(name, kind.__name__, "there is no kernel for this layer"))
    return swaps


def _twins() -> dict[type, type]:
    twins: dict[type, type] = {
        nn.BatchNorm1d: between.BatchNorm1d,
        nn.LayerNorm: between.LayerNorm,
        nn.Dropout: between.Dropout,
    }
    if pyg := sys.modules.get("torch_geometric.nn"):  # or the model has none of its layers
        from gcnbench.nn.layers.stock_models import GAT, GCN, GraphSAGE

        ours = GCNConv, SAGEConv, GATConv, GCN, GraphSAGE, GAT
        twins |= {getattr(pyg, twin.__name__): twin for twin in ours}
    return twins


def _is_graph_layer(module: nn.Module) -> bool:
    pyg = sys.modules.get("torch_geometric.nn")
    if pyg is None or type(module) is pyg.BatchNorm:  # which holds one of torch's
        return False
    is_norm = type(module).__module__.startswith("torch_geometric.nn.norm")
    return is_norm or (isinstance(module, pyg.MessagePassing) and not isinstance(module, Conv))


def _lack(twin: Any) -> str | None:
    lack = twin.lacks_kernels()
    return lack and f"there is no kernel for {lack}"


def _swap(module: Any, twin: type) -> str | None:
    """It changes class, as torch's lazy layers do, so that every reference to it stays good."""
    if "forward" in vars(module):
        return "its forward is replaced"
    if issubclass(twin, Conv):
        hooks = (f"_{part}_forward{when}_hooks" for part in _PYG_HOOKS for when in ("", "_pre"))
        hooked = any(getattr(module, name) for name in hooks) or has_hooks(module.aggr_module)
        if module.explain or hooked:
            return "it has hooks or an explainer inside its message passing"
        if module.node_dim != twin.node_dim:
            return "there is no kernel for its node_dim"
        if getattr(module, "_cached_adj_t", None) is not None:
            return "it has cached a torch_sparse matrix; accelerate it before its first call"
    original, module.__class__ = type(module), twin
    if lack := _lack(module):
        module.__class__ = original
    elif issubclass(twin, Conv):
        _forget_message_passing(module)
    return lack


def _forget_message_passing(conv: Any) -> None:
    """What PyG left on the layer refers to methods that it no longer has, and would not pickle."""
    conv.explain = conv._explain  # False keeps explainers away from it
    for name in _message_passing_state():
        vars(conv).pop(name, None)
    del conv.aggr_module


@functools.cache
def _message_passing_state() -> set[str]:
    # Not the class itself: PyG gives an instance's class a `propagate`, which all would inherit.
    bare = type("Bare", (sys.modules["torch_geometric.nn"].MessagePassing,), {})()
    return {*vars(bare), "propagate", "edge_updater"} - {*vars(nn.Module()), "aggr", "flow"}
