"""What an engine is given."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from gcnbench.errors import Unsupported
from gcnbench.graphs.graph import Graph
from gcnbench.models.gcn import PLAIN_GCN
from gcnbench.models.model import Model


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
