"""The smaller cases that stand for a target, and the changes to it that may save memory."""

from dataclasses import asdict, fields, replace
from typing import Any

from gcnbench.base.targets import target_of
from gcnbench.graphs.power_law import power_law_graph
from gcnbench.graphs.sizes import pairs
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.case import EdgeRule
from gcnbench.harness.runner.plan import Planned
from gcnbench.training.settings import GraphSpec

UNIFORM = {"name": "random", "target": target_of(random_graph), "options": {}}
POWER_LAW = {
    "name": "power_law",
    "target": target_of(power_law_graph),
    "options": {"exponent": 2.5},
}
HUB = 20  # times the mean degree; a uniform graph has no node with that many neighbours
FULLEST = 4  # a probe has at most one in this many of all pairs as edges
# Where glibc's own thresholds end up, for an engine that does not set them.
THRESHOLDS = {"MALLOC_MMAP_THRESHOLD_": 2**25, "MALLOC_TRIM_THRESHOLD_": 2**26}
LEAST_THRESHOLD = 2**19  # the weights do not grow with the graph, and stay on the heap


class Probes:
    """They keep the target's model and edges per node, and have 1/2, 1/4, … of its nodes."""

    def __init__(self, target: Planned, memory: int, max_degree: int = 0) -> None:
        self.target, self.memory, self.max_degree = target, memory, max_degree

    def size(self, halvings: float) -> tuple[int, int]:
        graph = self.target.case.graph
        nodes = int(graph.nodes / 2**halvings)
        edges = min(round(graph.edges * nodes / graph.nodes), pairs(nodes) // FULLEST)
        return nodes, edges if halvings else graph.edges

    def at(self, halvings: float) -> Planned:
        probe = _changed(self.target, "limits", memory=None, gpu_memory=None)
        graph = probe.case.graph
        if not halvings:
            return probe
        nodes, edges = self.size(halvings)
        probe = probe if graph.generated else self._generated(probe)
        probe = _with_scaled_allocator(probe, nodes / graph.nodes)
        return replace(probe, edge_rule=EdgeRule("graph.edges", edges)).resized(nodes)

    def _generated(self, read: Planned) -> Planned:
        """A stand-in with the widths and the training share of a graph that was read."""
        if read.case.train.validation_key:  # random labels have no validation nodes
            read = _changed(read, "train", validate=False, stop=None, stop_accuracy=None)
        graph, choice = read.case.graph, self.stand_in
        labels = "random" if graph.labels == "source" else graph.labels
        own: dict[str, Any] = {**choice, "labels": labels, "content": None, "takes": []}
        graph = replace(graph, generated=True, encoding=None, **own)
        kept = {item.name for item in fields(GraphSpec)} & read.config["graph"].keys()
        section = {key: value for key, value in asdict(graph).items() if key in kept}
        config = {**read.config, "graph": section | graph.options}
        return replace(read, case=replace(read.case, graph=graph), config=config)

    @property
    def stand_in(self) -> dict[str, Any]:
        graph = self.target.case.graph
        skewed = self.max_degree > HUB * max(2 * graph.edges / graph.nodes, 1)
        return POWER_LAW if skewed else UNIFORM

    def in_bfloat16(self) -> "Probes":
        case = replace(self.target.case, precision="bfloat16")
        config = {**self.target.config, "precision": "bfloat16"}
        return Probes(replace(self.target, case=case, config=config), self.memory, self.max_degree)

    def narrowed(self, hidden: int) -> "Probes":
        return Probes(_changed(self.target, "model", hidden=hidden), self.memory, self.max_degree)


def _with_scaled_allocator(probe: Planned, share: float) -> Planned:
    """glibc reuses small arrays and maps large ones afresh, which costs time and saves memory.
    With its thresholds scaled like the graph, it treats each array as it would in the target."""
    env = probe.case.engine.env
    scaled = {
        name: str(max(round(int(env.get(name, usual)) * share), LEAST_THRESHOLD))
        for name, usual in THRESHOLDS.items()
        if str(env.get(name, usual)).isdecimal()
    }
    return _changed(probe, "engine", env=env | scaled)


def _changed(planned: Planned, section: str, **values: Any) -> Planned:
    part = replace(getattr(planned.case, section), **values)
    config = {**planned.config, section: planned.config[section] | values}
    return replace(planned, case=replace(planned.case, **{section: part}), config=config)
