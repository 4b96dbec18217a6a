"""Gradients for sparse products, where autograd's own would transpose or go N x N."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gcnbench.engines.torch_base import with_values

SparseTimes = Callable[[Tensor, Tensor], Tensor]


class Product(torch.autograd.Function):
    """matrix @ x, with a stored transpose for the backward pass."""

    @staticmethod
    def forward(
        context: Any, product: SparseTimes, matrix: Tensor, transposed: Tensor, x: Tensor
    ) -> Tensor:
        context.product, context.transposed = product, transposed
        return product(matrix, x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, None, None, Tensor]:
        return None, None, None, context.product(context.transposed, gradients[0])


class HeadProducts(torch.autograd.Function):
    """For each head h, the symmetric `pattern` with the values shares[:, h], times z[:, h]."""

    @staticmethod
    def forward(
        context: Any,
        product: SparseTimes,
        pattern: Tensor,
        transposing: Tensor,
        shares: Tensor,
        z: Tensor,
    ) -> Tensor:
        shares, z = shares.T.contiguous(), z.transpose(0, 1).contiguous()
        context.graph = product, pattern, transposing
        context.save_for_backward(shares, z)
        heads = zip(shares, z, strict=True)
        return torch.stack([product(with_values(pattern, own), x) for own, x in heads], 1)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, None, None, Tensor, Tensor]:
        product, pattern, transposing = context.graph
        to_shares, to_z = [], []
        arriving = gradients[0].transpose(0, 1).contiguous()
        for own, x, gradient in zip(*context.saved_tensors, arriving, strict=True):
            to_shares.append(torch.sparse.sampled_addmm(pattern, gradient, x.T, beta=0).values())
            to_z.append(product(with_values(pattern, own.index_select(0, transposing)), gradient))
        return None, None, None, torch.stack(to_shares, 1), torch.stack(to_z, 1)
