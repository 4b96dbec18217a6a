"""`engine.compile=true`: the forward pass, and in training the loss, under `torch.compile`."""

import os
import shutil
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from gcnbench.base.errors import Unsupported
from gcnbench.engines.compiled_matrices import make_traceable, traceable
from gcnbench.models.torch_parts.dropout import DropEdge, Dropout

USUAL_COMPILERS = {"darwin": "clang++", "win32": "cl"}  # torch's choice; g++ elsewhere


def compiled_loss(
    loss: Callable[[Any, Any], Tensor], network: nn.Module, features: Any, adjacency: Any
) -> Callable[[], Tensor]:
    """`loss(features, adjacency)`, with both passes compiled by now and the network as it was."""
    compiled = _compiling(loss, network, features, adjacency)
    statistics = [buffer.clone() for buffer in network.buffers()]
    compiled().backward()
    network.zero_grad()
    for buffer, before in zip(network.buffers(), statistics, strict=True):
        buffer.copy_(before)
    return compiled


def compiled_pass(
    logits: Callable[[Any, Any], Tensor], network: nn.Module, features: Any, adjacency: Any
) -> Callable[[], Tensor]:
    """`logits(features, adjacency)`, compiled by now for calls without gradients."""
    compiled = _compiling(logits, network, features, adjacency)
    with torch.no_grad():
        compiled()
    return compiled


def _compiling(
    function: Callable[[Any, Any], Tensor], network: nn.Module, features: Any, adjacency: Any
) -> Callable[[], Tensor]:
    """Its first call compiles."""
    compiler = os.environ.get("CXX", USUAL_COMPILERS.get(sys.platform, "g++"))
    if next(network.parameters()).is_cpu and not shutil.which(compiler):
        raise Unsupported(
            f"engine.compile=true needs a C++ compiler, and there is no {compiler}; install it, "
            "or name another in the variable CXX"
        )
    for module in network.modules():
        if isinstance(module, Dropout | DropEdge):
            make_traceable(module)
    torch.compiler.reset()  # after eight versions of a function, torch would stop compiling it
    # A pool of compiling processes would stay, and hold memory while the epochs are measured.
    compiled = torch.compile(function, dynamic=False, options={"compile_threads": 1})
    inputs = traceable(features), traceable(adjacency)
    return lambda: compiled(*inputs)
