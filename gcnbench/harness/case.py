"""What to run, and the keys that say so. Standard library only: it crosses to the worker."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Annotated, Any

from gcnbench.base.hiding import remember_hidden
from gcnbench.base.keys import Key
from gcnbench.graphs.sizes import MAX_NODES, pairs
from gcnbench.results.identity import case_definition, digest
from gcnbench.training.settings import GraphSpec, ModelSpec, Settings, TrainSpec

_FREE = "graph.options", "model.options", "engine.options", "engine.env"  # a user's own keys

FreeValues = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class EdgeRule:
    """How a generated graph's edges follow from its nodes."""

    key: str  # graph.edges, graph.edges_per_node or graph.density
    value: float

    def edges(self, nodes: int) -> int:
        unit = {"graph.edges": 1, "graph.edges_per_node": nodes, "graph.density": pairs(nodes)}
        return round(self.value * unit[self.key])

    def fewest_nodes(self) -> int:
        return bisect_left(range(MAX_NODES), True, 1, key=lambda n: self.edges(n) <= pairs(n))


@dataclass(frozen=True)
class EngineSpec:
    name: str
    target: str
    python: Annotated[
        str | None,
        Key("Another interpreter to run the engine under", wanted="the path of an interpreter"),
    ] = None
    install: Annotated[str | None, Key("The command to show if its library is missing")] = None
    env: Annotated[
        dict[str, Any],
        Key("Its environment variables, as in `engine.env.OMP_PROC_BIND=close`"),
    ] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)  # further arguments of `target`
    ranks: int | None = None  # the processes that share the graph, if the engine is distributed
    usual_env: dict[str, str] = field(default_factory=dict)  # what its bundled file alone gives

    @property
    def distributed(self) -> bool:
        return self.ranks is not None


@dataclass(frozen=True)
class DistributedOptions:
    """The own keys of `engine=distributed`, whose module the parent cannot import."""

    workers: Annotated[int, Key("The ranks that share the graph", ge=1, le=4096)] = 2


@dataclass(frozen=True)
class Limits:
    """As asked for; None is `auto`. What is enforced also depends on what is available."""

    memory: Annotated[
        int | None, Key("The most memory for a case, such as `512MiB`", ge=1, size=True, auto=True)
    ] = None
    gpu_memory: Annotated[
        int | None, Key("The same for torch's CUDA allocator", ge=1, size=True, auto=True)
    ] = None
    seconds: Annotated[float, Key("A hard stop for one case, start-up included", gt=0)] = 3600.0
    disk: Annotated[
        int,
        Key("The space under `cache_dir` for arrays that do not fit in memory", ge=0, size=True),
    ] = 0


@dataclass(frozen=True)
class Case(Settings):
    engine: EngineSpec
    limits: Limits = Limits()
    # What stands in for those of `free_values` that hold a secret, in the same layout.
    hidden: FreeValues = field(default_factory=dict)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Case":
        parts = {
            "graph": GraphSpec(**data["graph"]),
            "engine": EngineSpec(**data["engine"]),
            "model": ModelSpec(**data["model"]),
            "train": TrainSpec(**data["train"]),
            "limits": Limits(**data["limits"]),
        }
        case = cls(**{**data, **parts})
        case.remember_secrets()
        return case

    def remember_secrets(self) -> None:
        """For a process that was sent the case, so that its messages hide them too."""
        for key, own in self.secrets().items():
            for name, value in own.items():
                remember_hidden(value, self.hidden[key][name])

    def free_values(self) -> FreeValues:
        return {key: attrgetter(key)(self) for key in _FREE}

    def secrets(self) -> FreeValues:
        """The values that `hidden` stands in for."""
        whole = self.free_values()
        return {
            key: {name: value for name, value in whole[key].items() if name in own}
            for key, own in self.hidden.items()
        }

    def shown(self) -> "Case":
        return self.with_values(self.hidden)

    def with_values(self, values: FreeValues) -> "Case":
        case = self
        for key, own in values.items():
            part, _, name = key.partition(".")
            merged = {k: own.get(k, value) for k, value in attrgetter(key)(case).items()}
            case = replace(case, **{part: replace(getattr(case, part), **{name: merged})})
        return case

    @property
    def ranks(self) -> int:
        return self.engine.ranks or 1

    def definition(self) -> dict[str, Any]:
        return case_definition(self.shown())  # an id is a plain hash, and is published

    @property
    def id(self) -> str:
        return digest(self.definition())

    @property
    def family(self) -> str:
        """Equal for cases that differ only in the size of the graph."""
        data = self.definition()
        del data["graph"]["nodes"], data["graph"]["edges"]
        return digest(data)
