"""The cases, and the parts that they are run in."""

from dataclasses import asdict, replace
from typing import Any

from gcnbench.base.resources import usable_cores
from gcnbench.harness.case import Case, EngineSpec, Limits
from gcnbench.harness.runner.plan import EdgeRule, Planned
from gcnbench.training.settings import GraphSpec, ModelSpec, TrainSpec

FUSED = EngineSpec(
    "fused", "gcnbench.engines.fused_cuda:FusedCudaEngine", install="pip install triton"
)
TUNED = EngineSpec("torch_tuned", "gcnbench.engines.torch_tuned_cuda:TunedCudaEngine")
PLAIN = EngineSpec("torch", "gcnbench.engines.torch_plain:TorchEngine")
PYG = "pip install torch-geometric"
OTHER_PEERS = (
    PLAIN,
    EngineSpec("torch_bag", "gcnbench.engines.torch_bag:BagTorchEngine"),
    EngineSpec("pyg", "gcnbench.engines.pyg:PygEngine", install=PYG),
    EngineSpec("pyg_sparse", "gcnbench.engines.pyg:PygSparseEngine", install=PYG),
)
PAPERS_CARD, CASE_SECONDS = 12 * 2**30, 180
POWER_LAW = "power_law", "gcnbench.graphs.power_law:power_law_graph"


def _workload(graph: GraphSpec, **model: Any) -> Case:
    limits = Limits(seconds=CASE_SECONDS)
    return Case(
        graph, FUSED, limits, model=ModelSpec(**model), train=TrainSpec(epochs=50), device="cuda"
    )


def _uniform(edges: int) -> GraphSpec:
    return GraphSpec(edges // 2, edges)


def _paper(edges: int) -> Case:
    limits = Limits(gpu_memory=PAPERS_CARD, seconds=CASE_SECONDS)
    return replace(_workload(_uniform(edges)), train=TrainSpec(epochs=100), limits=limits)


TESTS = "tests"
# What matters most comes first, since the device may be gone before the end.
PARTS: dict[str, dict[str, Case]] = {
    "paper": {
        "12GiB": _paper(4 * 10**7),
        "paper-10M": _paper(10**7),
        "paper-1M": _paper(10**6),
        "paper-100k": _paper(10**5),
        "paper-10k": _paper(10**4),
        "paper-1k": _paper(10**3),
    },
    TESTS: {},
    "peers": {
        # 610 GiB a layer. The next case shows that the device has recovered.
        "too-large": _workload(replace(_uniform(10**7), features=1), hidden=2**15),
        "1M": _workload(_uniform(10**6)),
        "10M": _workload(_uniform(10**7)),
    },
    "shapes": {
        "skewed": _workload(GraphSpec(2 * 10**6, 10**7, *POWER_LAW, labels="random")),
        "features": _workload(
            GraphSpec(170_000, 1_190_000, features=128, classes=40, labels="random"),
            hidden=256,
            dropout=0.5,
        ),
    },
    "largest": {"100M": _workload(_uniform(10**8))},
}


def _shrunk(name: str, case: Case) -> Case:
    """The case for a rehearsal. There, it is the host's memory that runs out."""
    nodes = 20_000 if name == "too-large" else 80 + case.graph.nodes.bit_length()
    return replace(
        case,
        graph=replace(case.graph, nodes=nodes, edges=2 * nodes),
        model=replace(case.model, hidden=2048 if name == "too-large" else 4),
        engine=replace(case.engine, env={"TRITON_INTERPRET": "1"}),
        train=replace(case.train, epochs=3),
        limits=replace(case.limits, memory=2**26 if name == "too-large" else None),
        device="cpu",
        threads=1,
    )


def _engines(part: str, name: str, rehearse: bool) -> list[EngineSpec]:
    """At 100M edges, setting up the peers that lose at every smaller size would take minutes."""
    if name == "too-large":
        return [FUSED]
    if rehearse or name == "100M":
        return [TUNED, FUSED]
    return [TUNED, FUSED, *([PLAIN] if part == "paper" else OTHER_PEERS)]


def plan(part: str, rehearse: bool) -> dict[str, list[Planned]]:
    """The cases of each of the part's workloads."""

    def planned(name: str, engine: EngineSpec) -> Planned:
        case = replace(PARTS[part][name], engine=engine, threads=usable_cores())
        case = _shrunk(name, case) if rehearse else case
        config = asdict(case)
        for group in "graph", "model", "engine":
            del config[group]["options"]
        config["graph"]["edges_per_node"] = case.graph.edges / case.graph.nodes
        config["name"] = f"gpu-{part}" + "-rehearsal" * rehearse
        config["report"] = {"baseline": TUNED.name, "paper": part == "paper" and not rehearse}
        return Planned(case, config, EdgeRule("graph.edges", case.graph.edges))

    return {
        name: [planned(name, engine) for engine in _engines(part, name, rehearse)]
        for name in PARTS[part]
    }
