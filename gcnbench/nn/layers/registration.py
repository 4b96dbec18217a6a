"""Make a differentiable torch operator, which `torch.compile` can follow, of one of our own."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._C._functorch import is_legacy_batchedtensor
from torch.autograd import forward_ad

from gcnbench.fused.kernels.cpu.threads import borrowed


def is_transformed() -> bool:
    """Under `torch.func` or forward-mode autograd, which takes an operator's derivative for 0."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def as_array(tensor: Tensor | None) -> Any:
    """NumPy makes any copy, since torch's threads would hang a forked process."""
    if tensor is None:
        return None
    tensor = tensor.detach()
    bits = tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor
    return np.ascontiguousarray(bits.numpy())


def _as_tensor(array: np.ndarray) -> Tensor:
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor.view(torch.bfloat16) if array.dtype == np.uint16 else tensor


def register(
    name: str, schema: str, build: Callable[..., Any], results: Callable[..., Any],
    plain: Callable[..., Tensor],
) -> Callable[..., tuple[Tensor, Tensor]]:  # fmt: skip
    """The three functions take the arguments in `schema`, whose tensors come first.

    `build` makes one of `fused.operators`, given the threads before them. `results` gives empty
    tensors like the two of its `forward`, and `plain` computes the first of those in torch.
    """
    names = [argument.split()[1] for argument in schema.split(",")]
    tensors = schema.count("Tensor")

    def forward(*inputs: Any) -> tuple[Tensor, ...]:
        with borrowed(torch.get_num_threads()) as threads, np.errstate(all="ignore"):
            return tuple(map(_as_tensor, build(threads, *inputs).forward()))

    def backward(gradient: Tensor, kept: Tensor, places: list[int], *inputs: Any) -> list[Tensor]:
        with borrowed(torch.get_num_threads()) as threads, np.errstate(all="ignore"):
            wanted = {names[k] for k in places}
            found = build(threads, *inputs).backward(as_array(gradient), as_array(kept), wanted)
            return [_as_tensor(found[names[k]].reshape(inputs[k].shape)) for k in places]

    def gradients_like(_: Tensor, __: Tensor, places: list[int], *inputs: Any) -> list[Tensor]:
        return [inputs[k].new_empty(inputs[k].shape) for k in places]

    operator = _define(name, f"({schema}) -> (Tensor, Tensor)", forward, results)
    backward_schema = f"(Tensor gradient, Tensor kept, int[] places, {schema}) -> Tensor[]"
    backward_operator = _define(f"{name}_backward", backward_schema, backward, gradients_like)

    def save(ctx: Any, inputs: Sequence[Any], output: tuple[Tensor, Tensor]) -> None:
        ctx.mark_non_differentiable(output[1])
        ctx.set_materialize_grads(False)  # its zeros would be filled on torch's threads
        ctx.save_for_backward(output[1], *inputs[:tensors])
        ctx.options = inputs[tensors:]

    def differentiate(ctx: Any, gradient: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
        if gradient is None:
            return (None,) * len(names)
        kept, *inputs = ctx.saved_tensors + ctx.options
        places = [k for k, needed in enumerate(ctx.needs_input_grad) if needed]
        create_graph = torch.is_grad_enabled()
        if create_graph or is_transformed() or is_legacy_batchedtensor(gradient):
            with torch.enable_grad():
                for k in places:
                    inputs[k] = inputs[k].view_as(inputs[k])  # apart, if one feeds another
                out = plain(*inputs)
            wanted = [inputs[k] for k in places]
            found = torch.autograd.grad(out, wanted, gradient, create_graph=create_graph)
        else:
            found = backward_operator(gradient, kept, places, *inputs)
        return tuple(map(dict(zip(places, found, strict=True)).get, range(len(names))))

    operator.register_autograd(differentiate, setup_context=save)
    return getattr(torch.ops.gcnbench, name).default


def _define(name: str, schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    operator = torch.library.custom_op(
        f"gcnbench::{name}", run, mutates_args=(), device_types="cpu", schema=schema
    )
    operator.register_fake(fake)
    return operator
