"""What to run. Standard library only, since it crosses the process boundary."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any

MAX_NODES = 2**31 - 1  # node numbers are int32; edge offsets are int64


def pairs(nodes: int) -> int:
    return nodes * (nodes - 1) // 2


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class GraphSpec:
    nodes: int
    edges: int
    name: str = "random"
    target: str = "gcnbench.graphs.uniform:random_graph"
    features: int = 0
    feature_density: float = 1.0
    classes: int = 2
    labels: str = "constant"
    train_share: float = 1.0
    weighted: bool = False
    options: dict[str, Any] = field(default_factory=dict)  # further arguments of `target`


@dataclass(frozen=True)
class ModelSpec:
    name: str = "gcn"
    target: str = "gcnbench.models.gcn:GCN"
    hidden: int = 32
    layers: int = 2
    dropout: float = 0.0


@dataclass(frozen=True)
class EngineSpec:
    name: str
    target: str
    python: str | None = None
    install: str | None = None  # the command that installs what the engine imports
    env: dict[str, str] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)  # further arguments of `target`


@dataclass(frozen=True)
class TrainSpec:
    epochs: int = 100
    warmup: int = 2
    seconds: float | None = None
    lr: float = 0.01
    weight_decay: float = 0.0
    parts: bool = False


@dataclass(frozen=True)
class Limits:
    """As asked for; None is `auto`. What is enforced also depends on what is available."""

    memory: int | None = None
    gpu_memory: int | None = None
    seconds: float = 3600.0


@dataclass(frozen=True)
class Case:
    graph: GraphSpec
    engine: EngineSpec
    model: ModelSpec = ModelSpec()
    train: TrainSpec = TrainSpec()
    limits: Limits = Limits()
    device: str = "cpu"
    threads: int = 1
    seed: int = 0

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Case":
        parts = {
            "graph": GraphSpec(**data["graph"]),
            "engine": EngineSpec(**data["engine"]),
            "model": ModelSpec(**data["model"]),
            "train": TrainSpec(**data["train"]),
            "limits": Limits(**data["limits"]),
        }
        return cls(**{**data, **parts})

    def definition(self) -> dict[str, Any]:
        """All that defines the case. Fields at their defaults are left out, so that a release
        can add a field without changing the id of every stored case."""
        blank = asdict(Case(GraphSpec(-1, -1), EngineSpec("", "")))
        data = asdict(self)
        data["engine"]["install"] = None
        for name, part in data.items():
            if isinstance(part, dict):
                data[name] = {key: v for key, v in part.items() if v != blank[name][key]}
        return data

    @property
    def id(self) -> str:
        return digest(self.definition())

    @property
    def family(self) -> str:
        """Equal for cases that differ only in the size of the graph."""
        data = self.definition()
        del data["graph"]["nodes"], data["graph"]["edges"]
        return digest(data)

    def graph_arguments(self) -> dict[str, Any]:
        graph = self.graph
        weighted = {"weighted": True} if graph.weighted else {}
        sizes = {"nodes": graph.nodes, "edges": graph.edges, "seed": self.seed}
        return {**sizes, **weighted, **graph.options}
