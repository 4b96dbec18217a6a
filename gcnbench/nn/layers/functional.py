"""What the kernels can take, and the calls that give it to them."""

import torch
from torch import Tensor

from gcnbench.fused.kernels.cpu.steps.tiles import padded
from gcnbench.nn.layers import operators, plain
from gcnbench.nn.layers.registration import is_transformed

_NO_GRAPH = None, None, "sum", 0.0


def kernels_take(x: Tensor) -> bool:
    if is_transformed():
        return False
    on_cpu = x.device.type == "cpu" and x.layout == torch.strided and not x.is_nested
    return on_cpu and x.dim() == 2 and x.numel() > 0 and x.dtype in operators.STORAGE


def are_weights(*pairs: tuple[Tensor | None, tuple[int, ...]]) -> bool:
    """Whether each tensor has its shape, since the kernels would read past one that does not."""
    for tensor, shape in pairs:
        if tensor is not None and not (
            tensor.device.type == "cpu" and tensor.dtype == torch.float32 and tensor.shape == shape
        ):
            return False
    return True


def result_type(x: Tensor, edges: Tensor) -> torch.dtype | None:
    """Of a layer on the kernels, or None if they cannot run it."""
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32
    fits = kernels_take(x) and edges.device.type == "cpu" and dtype in operators.STORAGE
    return dtype if fits and x.dtype in (torch.float32, dtype) else None


def dropout_keys(rate: float) -> Tensor | None:
    """From torch's generator, so that seeds and checkpointing work as with its own dropout."""
    return torch.randint(2**32, (2,), device="cpu") if rate else None


def convolve(
    x: Tensor, weight: Tensor, root_weight: Tensor | None, bias: Tensor | None, edges: Tensor,
    edge_weight: Tensor | None, kind: str, loop: float = 0.0,
) -> Tensor:  # fmt: skip
    """matrix @ x @ weight.T + x @ root_weight.T + bias. `layer_matrix` says what `kind` means."""
    dtype, shape = result_type(x, edges), (weight.shape[0], x.shape[-1])
    learnt = edge_weight is not None and edge_weight.requires_grad and torch.is_grad_enabled()
    weights = (weight, shape), (root_weight, shape), (bias, shape[:1])
    graph = edges, edge_weight, kind, loop
    if dtype is None or learnt or not are_weights(*weights, (edge_weight, edges.shape[1:])):
        return plain.convolve(x, weight, None, root_weight, bias, *graph)
    if padded(shape[0]) <= padded(shape[1]):
        return operators.convolve(x, weight, None, root_weight, bias, *graph, dtype)[0]
    # The input is the narrower side, and so the cheaper one to gather.
    gathered, _ = operators.convolve(x, None, None, None, None, *graph, dtype)
    root = None if root_weight is None else x
    return operators.convolve(gathered, weight, root, root_weight, bias, *_NO_GRAPH, dtype)[0]
