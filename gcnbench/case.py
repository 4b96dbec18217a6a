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
    labels_per_class: int | None = None
    normalise_features: bool = False
    generated: bool = True  # if not, it is read, and its size and `content` come from the source
    content: str | None = None
    takes: list[str] = field(default_factory=list)  # fields that `target` gets too, or data_dir
    options: dict[str, Any] = field(default_factory=dict)  # further arguments of `target`

    def arguments(self, seed: int) -> dict[str, Any]:
        sizes = {"nodes": self.nodes, "edges": self.edges, "seed": seed} if self.generated else {}
        weighted = {"weighted": True} if self.weighted else {}
        taken = {name: value for name, value in vars(self).items() if name in self.takes}
        return {**sizes, **weighted, **taken, **self.options}


@dataclass(frozen=True)
class ModelSpec:
    name: str = "gcn"
    target: str = "gcnbench.models.gcn:GCN"
    hidden: int = 32
    layers: int = 2
    dropout: float = 0.0
    options: dict[str, Any] = field(default_factory=dict)  # further arguments of `target`


@dataclass(frozen=True)
class EngineSpec:
    name: str
    target: str
    python: str | None = None
    install: str | None = None  # the command that installs what the engine imports
    env: dict[str, str] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)  # further arguments of `target`
    ranks: int | None = None  # the processes that share the graph, if the engine is distributed

    @property
    def distributed(self) -> bool:
        return self.ranks is not None


@dataclass(frozen=True)
class TrainSpec:
    epochs: int = 100
    warmup: int = 2
    seconds: float | None = None
    lr: float = 0.01
    weight_decay: float = 0.0
    parts: bool = False
    decay_layers: str = "all"
    validate: bool = False
    stop: str | None = None
    patience: int = 10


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
    model: ModelSpec = field(default_factory=ModelSpec)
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

    @property
    def ranks(self) -> int:
        return self.engine.ranks or 1

    def definition(self) -> dict[str, Any]:
        """All that defines the case. Fields at their defaults are left out, so that a release
        can add a field without changing the id of every stored case."""
        blank = asdict(Case(GraphSpec(-1, -1), EngineSpec("", "")))
        data = asdict(self)
        data["engine"] |= {"install": None, "ranks": None}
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
