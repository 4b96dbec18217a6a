"""`engine=distributed`: one rank's part in training on a graph that ranks divide by rows.

It runs the modules of the other engines on torch, and its backend brings the other ranks' rows.
"""

from itertools import compress
from typing import Any

from torch import Tensor
from torch.nn import functional
from torch.profiler import record_function

from gcnbench.base.errors import Unsupported
from gcnbench.engines.distributed.backend import RankBackend
from gcnbench.engines.distributed.group import TorchProcessGroup
from gcnbench.engines.torch_bag import bag_product
from gcnbench.models.sampled import Sampled
from gcnbench.training.autograd.trainer import TorchTrainer
from gcnbench.training.engine import Lap
from gcnbench.training.group import EXCHANGE
from gcnbench.training.partition import divided_weights
from gcnbench.training.problem import Problem


class DistributedEngine(TorchTrainer):
    """The problem holds this rank's rows of the graph, features, labels and `divided_weights`,
    and all of the other weights. So does whatever the engine returns, but for the loss."""

    fused_adam = True
    kernel = staticmethod(bag_product)

    def __init__(self, problem: Problem, group: TorchProcessGroup | None = None) -> None:
        _refuse_what_cannot_be_divided(problem)
        self.group = group = group or TorchProcessGroup(problem.device)
        self._training_nodes = group.total(int(problem.train_mask.sum()))
        super().__init__(problem, RankBackend(group, self.kernel, problem.seed))
        divided = compress(self.parameters, divided_weights(problem))
        network = self._network
        self._replica = network if problem.inference else group.replica(network, divided)

    def _call_network(self, features: Any, adjacency: Any) -> Tensor:
        return self._replica(features, adjacency)

    def loss(self, logits: Tensor) -> Tensor:
        """This rank's terms of the mean."""
        if self.train_nodes is not None:
            logits = logits[self.train_nodes]
        return (
            functional.cross_entropy(logits, self.labels, reduction="none")
            .sum()
            .div(self._training_nodes)
        )

    def step(self, lap: Lap) -> float:
        return self.group.all_reduce(self.epoch(lap).reshape(1)).item()

    def name_operations(self) -> None:
        """For torch's profiler, which does not see the time spent waiting."""
        for name in "send_recv", "all_reduce":
            setattr(self.group, name, record_function(EXCHANGE)(getattr(self.group, name)))


def _refuse_what_cannot_be_divided(problem: Problem) -> None:
    if isinstance(problem.model, Sampled):
        raise Unsupported(
            "distributed trains full-batch, and this model draws its samples from the whole "
            "graph; use engine=torch or fused"
        )
    if not (problem.model.has_fixed_edges or problem.inference):
        raise Unsupported(
            "distributed cannot drop edges, since two ranks would have to agree on each; leave "
            "out model.drop_edge, or use engine=torch or fused"
        )
