"""What a sweep will run, and the settings that hold for all of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from gcnbench.harness.case import Case, EdgeRule
from gcnbench.harness.config.job_requests import Launcher
from gcnbench.results.analysis.settings import varying_settings
from gcnbench.results.uris import Tracking


@dataclass(frozen=True)
class Settings:
    out: Path
    cache_dir: Path
    cache_size: int
    tracking: Tracking | None
    repeats: int
    skip_larger: bool
    save_arrays: bool
    import_paths: tuple[str, ...]
    command: str  # without secrets
    data_dir: Path = Path()
    cache_grace: float = 0  # seconds after its last use in which a graph is not evicted
    redo: bool = False
    save_model: bool = False
    profile: bool = False

    def saves_model(self, case: Case, repeat: int) -> bool:
        return self.save_model and not (repeat or case.inference)

    def profiles(self, repeat: int) -> bool:
        return self.profile and not repeat


@dataclass(frozen=True)
class Planned:
    case: Case
    config: dict[str, Any]  # as it is stored with the result, so without secrets
    edge_rule: EdgeRule

    def __post_init__(self) -> None:
        """A config that is derived from the case may have taken over its environment."""
        if marks := self.case.hidden.get("engine.env"):
            env = {name: marks.get(name, v) for name, v in self.config["engine"]["env"].items()}
            config = self.config | {"engine": self.config["engine"] | {"env": env}}
            object.__setattr__(self, "config", config)

    def resized(self, nodes: int) -> "Planned":
        edges = self.edge_rule.edges(nodes)
        sizes = {"nodes": nodes, "edges": edges, "edges_per_node": edges / nodes}
        case = replace(self.case, graph=replace(self.case.graph, nodes=nodes, edges=edges))
        config = {**self.config, "graph": {**self.config["graph"], **sizes}}
        return Planned(case, config, self.edge_rule)


@dataclass(frozen=True)
class Plan:
    cases: list[Planned]
    settings: Settings
    notes: Sequence[str] = ()  # on how the graphs and the keys were read
    launcher: Launcher | None = None  # without one, this process runs the cases in turn
    auto_threads: int | None = None  # what threads=auto means, if the plan uses it

    @cached_property
    def varying(self) -> list[dict[str, Any]]:
        """For each case, the settings that are not the same in all."""
        return varying_settings([(p.case.engine.name, p.config) for p in self.cases])

    def runs(self) -> Iterator[tuple[Planned, int]]:
        """Small graphs first, each needed only once. Repeats take turns between engines."""

        def graph(planned: Planned) -> tuple[Any, ...]:
            case = planned.case
            return (
                case.graph.nodes,
                case.graph.edges,
                case.graph.name,
                case.graph.content or "",
                case.seed,
            )

        for _, group in groupby(sorted(self.cases, key=graph), graph):
            same_graph = list(group)
            for repeat in range(self.settings.repeats):
                yield from ((planned, repeat) for planned in same_graph)
