"""`engine=distributed`: one rank's part in training a GCN on a graph that ranks divide by rows.

The backward pass is written out, to reuse every buffer.
"""

import numba
import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.profiler import record_function

from gcnbench.engines.distributed.dropout import Dropout
from gcnbench.engines.distributed.first_layer import SparseInput, first_layer
from gcnbench.engines.distributed.group import TorchProcessGroup
from gcnbench.engines.distributed.propagation import Adjacency, Propagation, cpu_product
from gcnbench.training.engine import BETA1, BETA2, EPSILON, Lap
from gcnbench.training.problem import Problem


class DistributedEngine:
    """The problem holds this rank's rows of the graph, features, labels and first weight, and
    all of the later weights. So does whatever the engine returns, but for the loss."""

    product = staticmethod(cpu_product)

    def __init__(self, problem: Problem, group: TorchProcessGroup | None = None) -> None:
        problem.require_gcn("distributed")
        numba.set_num_threads(min(problem.threads, numba.config.NUMBA_NUM_THREADS))
        torch.set_num_threads(problem.threads)  # last, since Numba resets it
        self.group = group = group or TorchProcessGroup(problem.device)
        self.lr, self.decays, self.epoch = problem.lr, problem.decays(), 0

        widths = [weight.shape[1] for weight in problem.weights]
        adjacency = Adjacency(group, problem.graph, max(widths))
        shared = group.zeros(problem.graph.nodes * max(widths)) if problem.inference else None
        self.layers = [Propagation(adjacency, width, self.product, shared) for width in widths]
        bottom = self.layers[0]
        self.first = first_layer(group, problem, bottom.input, bottom.out, self.product)
        self.parameters = [self.first.weights, *map(group.tensor, problem.weights[1:])]
        self.dropouts = [self.first.dropout] + [
            Dropout(group, problem, depth, below.out.shape)
            for depth, below in enumerate(self.layers[:-1], 1)
        ]
        if not problem.inference:
            self._prepare_to_train(problem)

    def _prepare_to_train(self, problem: Problem) -> None:
        group = self.group
        self.labels = group.tensor(problem.labels.clip(0).astype(np.int64)[:, None])
        mean = np.float32(1 / group.total(int(problem.train_mask.sum())))
        self.loss_weights = group.tensor(problem.train_mask[:, None] * mean)
        self.means, self.squares = (
            [group.zeros(*weight.shape) for weight in self.parameters] for _ in range(2)
        )
        self.steps = [group.zeros(1)[0] for _ in self.parameters]
        # The loss and the later layers' gradients, side by side so that one exchange sums them.
        sizes = [1, *(weight.numel() for weight in self.parameters[1:])]
        self.sums = group.zeros(sum(sizes))
        self.loss, *flat = self.sums.split(sizes)
        self.gradients = list(map(Tensor.view_as, flat, self.parameters[1:]))

    def _forward(self, epoch: int | None) -> Tensor:
        self.first.forward(epoch)
        for depth in range(1, len(self.layers)):
            hidden = self.dropouts[depth].apply(self.layers[depth - 1]().relu_(), epoch)
            torch.mm(hidden, self.parameters[depth], out=self.layers[depth].input)
        return self.layers[-1]()

    def _cross_entropy(self, logits: Tensor) -> None:
        """Leaves this rank's part of the loss, and its gradient as the last layer's input."""
        scores = torch.log_softmax(logits, 1, out=self.layers[-1].input)
        picked = torch.gather(scores, 1, self.labels, out=logits.view(-1, 1)[: len(logits)])
        self.loss.copy_(-picked.mul_(self.loss_weights).sum())
        scores.exp_().scatter_add_(1, self.labels, picked.fill_(-1)).mul_(self.loss_weights)

    def _backward(self) -> list[Tensor]:
        for depth in reversed(range(1, len(self.layers))):
            arriving, below = self.layers[depth](), self.layers[depth - 1]
            torch.mm(below.out.T, arriving, out=self.gradients[depth - 1])
            gained = self.parameters[depth].T * self.dropouts[depth].gain
            # What ReLU or dropout stopped is zero, and the rest is positive.
            torch.mm(arriving, gained, out=below.input).mul_(below.out.sign_())
        self.layers[0]()
        gradients = [self.first.backward(), *self.gradients]
        self.group.all_reduce(self.sums)
        return gradients

    def step(self, lap: Lap) -> float:
        self.epoch += 1
        self._cross_entropy(self._forward(self.epoch))
        lap("forward")
        gradients = self._backward()
        lap("backward")
        for k, decay in enumerate(self.decays):
            adam(
                [self.parameters[k]], [gradients[k]], [self.means[k]], [self.squares[k]], [],
                [self.steps[k]], fused=True, amsgrad=False, beta1=BETA1, beta2=BETA2, lr=self.lr,
                weight_decay=decay, eps=EPSILON, maximize=False,
            )  # fmt: skip
        lap("step")
        return float(self.loss)

    def infer(self) -> Tensor:
        return self._forward(None)

    def name_operations(self) -> None:
        """For torch's profiler, which sees neither our kernel nor the time spent waiting."""
        product = record_function("sparse product")
        for layer in self.layers:
            layer.multiply = product(layer.multiply)
        if isinstance(first := self.first, SparseInput):
            for name in vars(first).keys() & {"multiply", "multiply_back"}:
                setattr(first, name, product(getattr(first, name)))
        for name in "send_recv", "all_reduce":
            exchange = record_function("exchange with other ranks")
            setattr(self.group, name, exchange(getattr(self.group, name)))

    def weights(self) -> list[np.ndarray]:
        return [weight.cpu().numpy() for weight in self.parameters]

    def first_moments(self) -> list[np.ndarray]:
        return [mean.cpu().numpy() for mean in self.means]

    def dropout_masks(self) -> list[np.ndarray]:
        return [dropout.mask(self.epoch) for dropout in self.dropouts]

    def logits(self) -> np.ndarray:
        return self._forward(None).to("cpu", copy=True).numpy()
