"""One model in a training loop as a PyG user writes it. `bench.accelerate` starts it as a child."""

import json
import statistics
import sys
import time
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch_geometric import nn as pyg
from torch_geometric.utils import to_torch_csr_tensor

import gcnbench.nn
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.worker.libraries import blas
from gcnbench.harness.worker.memory import MemoryMeter

FEATURES, HIDDEN, CLASSES, TRAINING, DROPOUT = 128, 256, 40, 0.537, 0.5


class HandWritten(torch.nn.Module):
    """As many scripts have it: ReLU and dropout are function calls, which stay with torch."""

    def __init__(self) -> None:
        super().__init__()
        widths = pairwise([FEATURES, HIDDEN, HIDDEN, CLASSES])
        self.convs = torch.nn.ModuleList(pyg.GCNConv(*pair) for pair in widths)
        self.norms = torch.nn.ModuleList(torch.nn.BatchNorm1d(HIDDEN) for _ in range(2))

    def forward(self, x: torch.Tensor, graph: torch.Tensor) -> torch.Tensor:
        for conv, norm in zip(self.convs, self.norms, strict=False):
            x = functional.dropout(norm(conv(x, graph)).relu(), DROPOUT, self.training)
        return self.convs[-1](x, graph)


def make_model(name: str, variant: str) -> Any:
    torch.manual_seed(0)
    if name == "hand-written GCN":
        model = HandWritten()
    else:
        model = getattr(pyg, name)(FEATURES, HIDDEN, 3, CLASSES, DROPOUT, norm="batch_norm")
    for conv in model.convs:
        if isinstance(conv, pyg.GCNConv) and variant != "accelerated":
            conv.cached = True  # it spares PyG the normalising in each epoch
    return gcnbench.nn.accelerate(model) if variant == "accelerated" else model


def make_inputs(nodes: int, edges: int, variant: str) -> tuple[torch.Tensor, ...]:
    pairs = random_graph(nodes, edges, 0).edge_list().astype(np.int64).T
    graph = torch.from_numpy(np.hstack([pairs, pairs[::-1]]).copy())
    if variant == "CSR":
        graph = to_torch_csr_tensor(graph, size=nodes)
    torch.manual_seed(1)
    training = torch.randperm(nodes)[: round(TRAINING * nodes)]
    return torch.randn(nodes, FEATURES), graph, training, torch.randint(CLASSES, training.shape)


def train(model: Any, inputs: tuple[torch.Tensor, ...], epochs: int) -> list[float]:
    x, graph, training, labels = inputs
    optimiser, seconds = torch.optim.Adam(model.parameters(), 0.01), []
    for _ in range(epochs):
        start = time.perf_counter()
        optimiser.zero_grad()
        functional.cross_entropy(model(x, graph)[training], labels).backward()
        optimiser.step()
        seconds.append(time.perf_counter() - start)
    return seconds


def measure(name: str, variant: str, nodes: int, edges: int, epochs: int) -> dict[str, Any]:
    train(make_model(name, variant), make_inputs(300, 2000, variant), 1)  # loads the libraries
    memory = MemoryMeter(sys.maxsize)
    model, inputs = make_model(name, variant), make_inputs(nodes, edges, variant)
    with torch.no_grad():  # what all variants must agree on, before dropout parts them
        logits = model.eval()(*inputs[:2])[:: max(nodes // 50, 1)].tolist()
    seconds = train(model.train(), inputs, 1 + epochs)[1:]
    return {
        "seconds": statistics.median(seconds),
        "peak": memory.peak(),
        "logits": logits,
        "blas": blas("cpu", "scipy" if variant == "accelerated" else "torch"),
        "threads": torch.get_num_threads(),
    }


if __name__ == "__main__":
    print(json.dumps(measure(*json.loads(sys.argv[1]))))
