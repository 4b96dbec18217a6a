"""The GPU tests, then `fused` against its peers on the first CUDA device.

It needs only torch, Triton, NumPy, SciPy and pytest, and a checkout to run in. PyG takes part if it
is installed. Make the report elsewhere, with `gcnbench report` on the folder that it writes.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
import uuid
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from bench.targets import Scorecard, arguments
from gcnbench.case import Case, EngineSpec, GraphSpec, Limits, ModelSpec, TrainSpec
from gcnbench.process.resources import usable_cores
from gcnbench.result import Result
from gcnbench.results.report.tables import Table
from gcnbench.runner.machine import gpu_count
from gcnbench.runner.plan import EdgeRule, Planned, Settings
from gcnbench.runner.runner import CaseRunner
from gcnbench.units import format_bytes, format_seconds

ROOT = Path(__file__).resolve().parents[1]
FUSED = EngineSpec(
    "fused", "gcnbench.engines.fused_cuda:FusedCudaEngine", install="pip install triton"
)
TUNED = EngineSpec("torch_tuned", "gcnbench.engines.torch_tuned_cuda:TunedCudaEngine")
PYG = "pip install torch-geometric"
OTHER_PEERS = (
    EngineSpec("torch", "gcnbench.engines.torch_plain:TorchEngine"),
    EngineSpec("torch_bag", "gcnbench.engines.torch_bag:BagTorchEngine"),
    EngineSpec("pyg", "gcnbench.engines.pyg:PygEngine", install=PYG),
    EngineSpec("pyg_sparse", "gcnbench.engines.pyg:PygSparseEngine", install=PYG),
)
SPEEDUP, MINUTES, LOSS_TOLERANCE, PAPERS_CARD = 2, 10, 2e-3, 12 * 2**30
CASE_SECONDS = 180
POWER_LAW = "power_law", "gcnbench.graphs.power_law:power_law_graph"


def _workload(graph: GraphSpec, gpu_memory: int | None = None, **model: Any) -> Case:
    limits = Limits(gpu_memory=gpu_memory, seconds=CASE_SECONDS)
    return Case(graph, FUSED, ModelSpec(**model), TrainSpec(epochs=50), limits, "cuda")


def _paper(edges: int) -> GraphSpec:
    return GraphSpec(edges // 2, edges)


# In this order, so that a case follows the one that exhausts the device.
WORKLOADS = {
    "too-large": _workload(replace(_paper(10**7), features=1), hidden=2**15),  # 610 GiB a layer
    "1M": _workload(_paper(10**6)),
    "10M": _workload(_paper(10**7)),
    "skewed": _workload(GraphSpec(2 * 10**6, 10**7, *POWER_LAW, labels="random")),
    "features": _workload(
        GraphSpec(170_000, 1_190_000, features=128, classes=40, labels="random"),
        hidden=256,
        dropout=0.5,
    ),
    "12GiB": _workload(_paper(4 * 10**7), gpu_memory=PAPERS_CARD),
    "100M": _workload(_paper(10**8)),
}
RACES = ("1M", "10M", "100M", "skewed")  # those with targets for speed and memory

Outcomes = dict[str, dict[str, Result]]  # by workload and engine


def shrunk(name: str, case: Case) -> Case:
    """The case for a rehearsal. There, it is the host's memory that runs out."""
    nodes = 20_000 if name == "too-large" else 100 + case.graph.nodes // 10**5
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


def engines(name: str, rehearse: bool) -> list[EngineSpec]:
    """At 100M edges, setting up the peers that lose at every smaller size would take minutes."""
    if name == "too-large":
        return [FUSED]
    return [*([] if rehearse or name in ("12GiB", "100M") else OTHER_PEERS), TUNED, FUSED]


def plan(names: list[str], rehearse: bool) -> list[tuple[str, Planned]]:
    runs = []
    for name in [name for name in WORKLOADS if name in names]:
        for engine in engines(name, rehearse):
            case = replace(WORKLOADS[name], engine=engine, threads=usable_cores())
            case = shrunk(name, case) if rehearse else case
            config = asdict(case)
            for group in "graph", "model", "engine":
                del config[group]["options"]
            config["graph"]["edges_per_node"] = case.graph.edges / case.graph.nodes
            config |= {"name": "gpu" + "-rehearsal" * rehearse, "report": {"baseline": TUNED.name}}
            runs.append((name, Planned(case, config, EdgeRule("graph.edges", case.graph.edges))))
    return runs


def start_tests(rehearse: bool) -> subprocess.Popen[bytes]:
    """The outer conftest needs libraries that a bare node lacks, so it is cut off."""
    pytest = sys.executable, "-m", "pytest", "-q", "tests/gpu", "--confcutdir=tests/gpu"
    chosen = ("-k", "fused_kernels and paper") if rehearse else ("-m", "gpu")
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    env |= {"CUDA_VISIBLE_DEVICES": ""} if rehearse else {}
    return subprocess.Popen([*pytest, *chosen], cwd=ROOT, env=env)


def warn(message: str) -> None:
    print(message, file=sys.stderr)


def measure(names: list[str], out: Path, rehearse: bool) -> tuple[bool, Outcomes]:
    """Whether the tests passed, and the results, which are stored as they come."""
    out.mkdir(parents=True, exist_ok=True)
    runs = plan(names, rehearse)
    outcomes: Outcomes = {name: {} for name, _ in runs}
    with tempfile.TemporaryDirectory() as cache:
        command = "python -m bench.gpu" + " --rehearse" * rehearse
        settings = Settings(out, Path(cache), 2**40, None, 1, False, False, (), command)
        runner = CaseRunner(settings, uuid.uuid4().hex, warn)
        with start_tests(rehearse) as tests:  # nothing is timed yet, so the graphs are made now
            for _, planned in runs:
                runner.graphs.provide(planned.case)
        for name, planned in runs:
            result = outcomes[name][planned.case.engine.name] = runner.run(planned, 0)
            # Not through the store, which needs pydantic.
            with (out / "results.jsonl").open("a", encoding="utf-8") as file:
                print(result.to_json(), file=file)
            print(*row(name, result), result.error or "", flush=True)
    return tests.returncode == 0, outcomes


def row(name: str, result: Result) -> list[str]:
    peaks = map(format_bytes, (result.peak_gpu_bytes, result.reserved_gpu_bytes))
    times = map(format_seconds, (result.epoch_median_seconds, result.setup_seconds))
    return [name, result.engine, result.status, *times, *peaks, result.implementation or ""]


def ratio(above: float | None, below: float | None) -> float:
    """NaN, which meets no target, where either was not measured."""
    return above / below if above and below else math.nan


def judge_outcomes(card: Scorecard, outcomes: Outcomes) -> None:
    """What holds on any device."""
    for name, results in outcomes.items():
        fused, tuned = results[FUSED.name], results.get(TUNED.name)
        wanted = "oom" if name == "too-large" else "ok"
        card.add(f"{name}: fused", fused.status, wanted, fused.status == wanted)
        if tuned and name != "12GiB":
            card.add(f"{name}: torch_tuned", tuned.status, "ok", tuned.status == "ok")
        if tuned and name in RACES:
            pairs = list(zip(fused.losses or [], tuned.losses or [], strict=False))[:5]
            gap = np.max([abs(ratio(*pair) - 1) for pair in pairs] or math.nan)
            target = f"at most {LOSS_TOLERANCE:.1%}"
            card.add(
                f"{name}: gap in the first losses", f"{gap:.4%}", target, gap <= LOSS_TOLERANCE
            )


def judge_device(card: Scorecard, outcomes: Outcomes) -> None:
    """What only a GPU can show."""
    for name, results in outcomes.items():
        fused, tuned = results[FUSED.name], results.get(TUNED.name)
        if name in ("too-large", "12GiB"):
            starved = tuned or fused
            seen = starved.status == "oom" and "CUDA out of memory" in (starved.error or "")
            card.add(f"{name}: CUDA refuses {starved.engine}", starved.status, "oom", seen)
        if name == "12GiB":
            limit = fused.gpu_limit_bytes
            card.add(f"{name}: the limit", format_bytes(limit), "12 GiB", limit == PAPERS_CARD)
        if name != "too-large":
            used = ratio(fused.peak_gpu_bytes, fused.reserved_gpu_bytes)
            held = ratio(fused.reserved_gpu_bytes, fused.gpu_limit_bytes)
            what = f"{name}: allocated over reserved, reserved over the limit"
            card.add(what, f"{used:.2f}, {held:.2f}", "at most 1", used <= 1 and held <= 1)
        if tuned and name in RACES:
            peers = [one for one in results.values() if one is not fused and one.status == "ok"]
            fastest = min(peers or [tuned], key=lambda one: one.epoch_median_seconds or 0)
            speedup = ratio(fastest.epoch_median_seconds, fused.epoch_median_seconds)
            what = f"{name}: speed over the fastest peer's"
            card.at_least(what, speedup, SPEEDUP, f" ({fastest.engine})")
            for kind, field in ("allocated", "peak_gpu_bytes"), ("reserved", "reserved_gpu_bytes"):
                least = min((getattr(one, field) for one in peers), default=None)
                share = ratio(getattr(fused, field), least)
                what = f"{name}: {kind} over the leanest peer's"
                card.add(what, f"{share:.2f}", "below 1", share < 1)


def main() -> int:
    parser = arguments("gpu", __doc__)
    parser.add_argument(
        "--rehearse", action="store_true", help="tiny sizes on the CPU, under Triton's interpreter"
    )
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    options, start = parser.parse_args(), time.monotonic()
    out, rehearse = options.out, options.rehearse
    if rehearse and out == parser.get_default("out"):
        out = out.with_name(f"{out.name}-rehearsal")
    if not rehearse and not gpu_count():
        parser.error("torch finds no GPU here; --rehearse tries this command without one")
    passed, outcomes = measure(options.only, out, rehearse)

    results = [(name, result) for name, own in outcomes.items() for result in own.values()]
    gpu = next(filter(None, (result.machine["gpu"] for _, result in results)), "no GPU")
    title = "A rehearsal: its times say nothing of a GPU" if rehearse else f"fused on {gpu}"
    card = Scorecard("gpu" + " --rehearse" * rehearse, title)
    card.add("The tests", "passed" if passed else "failed", "passed", passed)
    judge_outcomes(card, outcomes)
    if not rehearse:
        judge_device(card, outcomes)
    minutes = (time.monotonic() - start) / 60
    card.add("Minutes in all", f"{minutes:.1f}", f"under {MINUTES}", minutes < MINUTES)
    columns = ["Workload", "Engine", "Status", "Epoch", "Set-up", "Allocated", "Reserved", "Ran as"]
    return card.publish(out, Table("Cases", columns, [row(*pair) for pair in results]))


if __name__ == "__main__":
    sys.exit(main())
