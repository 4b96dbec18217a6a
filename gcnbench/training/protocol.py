"""What an engine is given and what it must offer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.sparse as sp

from gcnbench.errors import Unsupported
from gcnbench.graphs.graph import Graph
from gcnbench.models.gcn import PLAIN_GCN
from gcnbench.models.model import Model

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8

Lap = Callable[[str], None]


@dataclass
class Problem:
    """One training job. The engine owns the arrays, and may keep or overwrite them."""

    graph: Graph
    features: np.ndarray | sp.csr_array | None  # float32; None is the identity
    labels: np.ndarray  # int32
    train_mask: np.ndarray  # bool
    weights: list[np.ndarray]  # initial, float32, inputs x outputs
    model: Model = PLAIN_GCN
    dropout: float = 0.0
    lr: float = 0.01
    weight_decay: float = 0.0
    seed: int = 0
    device: str = "cpu"
    threads: int = 1
    checking: bool = False  # the harness will ask for the dropout masks
    undecayed: tuple[int, ...] = ()  # the weights that get no weight decay, by their place
    split: np.ndarray | None = None  # as in `Dataset`, where some nodes are held out

    @property
    def plain_gcn(self) -> bool:
        return self.model == PLAIN_GCN

    def decays(self) -> list[float]:
        """The weight decay of each of `weights`."""
        return [0.0 if k in self.undecayed else self.weight_decay for k in range(len(self.weights))]

    def require_gcn(self, engine: str) -> None:
        if not self.plain_gcn:
            raise Unsupported(
                f"{engine} trains only model=gcn, without its variants; use engine=torch or fused"
            )

    def require_cpu(self, engine: str) -> None:
        if self.device != "cpu":
            raise Unsupported(f"{engine} runs only on the CPU; use engine=torch on {self.device}")


class Engine(Protocol):
    """Trains a GCN with Adam. Only the constructor and `step` are timed.

    It may have the attributes `implementation`, which names the code path that ran, and `notice`,
    a sentence that the user should see. Both are read after the last epoch.
    """

    def __init__(self, problem: Problem) -> None:
        """Prepare to train, or raise `Unsupported` with the reason."""

    def step(self, lap: Lap) -> float:
        """Train one epoch and return its loss.

        Calls `lap("forward")`, `lap("backward")` and `lap("step")` after each part that it runs
        on its own, so that the harness can time the parts.
        """

    def weights(self) -> list[np.ndarray]:
        """The current weights, shaped like `problem.weights`."""

    def first_moments(self) -> list[np.ndarray]:
        """Adam's running mean of each gradient. The harness recovers the gradients from it."""

    def dropout_masks(self) -> list[np.ndarray]:
        """For each layer, which inputs the last step kept. Asked for only with dropout.

        Identity features have one flag per node, and sparse features one per stored value.
        """

    def logits(self) -> np.ndarray:
        """Nodes x classes, from the current weights and without dropout."""


def no_lap(part: str) -> None:
    """The `lap` to pass when the parts are not timed."""
