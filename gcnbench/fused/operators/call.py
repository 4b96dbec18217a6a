"""Plans the two directions of a few operations apart, and runs one of them once."""

import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gcnbench.fused.adjacency import Adjacency
from gcnbench.fused.kernels import forked
from gcnbench.fused.kernels.cpu.sparse import Sparse
from gcnbench.fused.kernels.cpu.steps.tiles import NOTHING
from gcnbench.fused.planner.fusion import fused
from gcnbench.fused.planner.gradients import Backward
from gcnbench.fused.planner.nodes.inputs import Read, Write
from gcnbench.fused.planner.nodes.norms import Standardised
from gcnbench.fused.planner.nodes.pointwise import Gate
from gcnbench.fused.planner.planning import hold_for
from gcnbench.fused.planner.program import Program
from gcnbench.fused.planner.scheduler import Scheduler
from gcnbench.fused.planner.sizes import BLOCK_SHIFT, Sizes
from gcnbench.fused.planner.symbols import Derived
from gcnbench.fused.planner.weights import Weight
from gcnbench.fused.runner.runner import Runner, run
from gcnbench.models.operations import Value, ordered

MOST_PLANS = 256

Gradients = dict[str, np.ndarray]


@dataclass
class Call:
    """`result` reads the `arrays` by their names. Calls that pass the same one share plans."""

    result: Value
    arrays: dict[str, Any]  # a matrix of weights is inputs x outputs
    dtype: Any  # of the result, and of what is stored on the way
    threads: int
    graph: Adjacency | None = None
    dropout: float = 0.0
    keys: np.ndarray | None = None  # of the one dropout mask
    statistics: dict[str, np.ndarray] = field(default_factory=dict)  # those of a frozen batch norm

    def forward(self) -> tuple[np.ndarray, np.ndarray]:
        found = self._run(_forward(self.result, self._sizes()), {})
        return found["result"], np.array(found.get("kept", NOTHING), np.float32)

    def backward(self, gradient: np.ndarray, kept: np.ndarray, wanted: set[str]) -> Gradients:
        program = _backward(self.result, self._sizes(), gradient.dtype, frozenset(wanted))
        statistics = self.statistics or {"gain": kept}
        return self._run(program, {"gradient": gradient, "kept": kept, "statistics": statistics})

    def _sizes(self) -> Sizes:
        """Planning takes as long as a small batch does, so batches of like size share a plan."""
        nodes = len(self.arrays["x"])
        edges = len(self.graph.whole.indices) // 2 if self.graph else 0
        if nodes < 2**BLOCK_SHIFT:  # which has no blocks, however many edges there are
            nodes, edges = 1 << nodes.bit_length(), 0
        return Sizes(
            nodes,
            edges,
            self.threads,
            "bfloat16" if self.dtype == np.uint16 else "float32",
            self.dropout,
            directed=True,
            has_blocks=not forked(),  # cutting them takes Numba's threads
        )

    def _run(self, program: Program, others: dict[str, Any]) -> dict[str, np.ndarray]:
        given = self.arrays | {"parameters": self.arrays, "statistics": self.statistics}
        given["nodes"] = nodes = len(self.arrays["x"])
        given["graph"] = self.graph or _without_edges(nodes)
        given["keys"] = None if self.keys is None else [self.keys.astype(np.uint32)]
        runner = Runner(given | others, self.threads)
        # Claiming the tables would be one more pass over each.
        run(runner.bind(program, claim=False)["all"])
        return {name: runner.value(symbol) for name, symbol in program.results.items()}


def _without_edges(nodes: int) -> Adjacency:
    return Adjacency(Sparse(np.zeros(nodes + 1, np.int64), np.empty(0, np.int32), None, False), 1)


@functools.lru_cache(MOST_PLANS)
def _forward(result: Value, sizes: Sizes) -> Program:
    s = Scheduler(hold_for(result, sizes))
    s.schedule(fused([Write((result,), result.width, sizes.storage, name="result")], sizes))
    if s.for_backward:
        (s.results["kept"],) = s.for_backward
    return s.finish("all")


@functools.lru_cache(MOST_PLANS)
def _backward(result: Value, sizes: Sizes, dtype: Any, wanted: frozenset[str]) -> Program:
    gradient = Read((), result.width, dtype=dtype, name="gradient")
    backward = Backward(wanted).run(result, gradient)
    writes = [Write((own,), x.width, x.dtype, name=x.name) for x, own in backward.of_inputs.items()]
    effects = fused([*backward.effects, *writes], sizes)
    # These follow from the caller's arrays at little cost.
    remade = {node for node in ordered(effects) if isinstance(node, Gate | Standardised)}
    s = Scheduler(hold_for(result, sizes), remade, resumes=True)
    s.schedule(effects)
    for weight in s.held.made.values():
        if isinstance(weight, Weight) and weight.parameter.name in wanted:
            s.results[weight.parameter.name] = _total(weight)
    return s.finish("all")


def _total(weight: Weight) -> Derived:
    """Its gradient, with a matrix as outputs x inputs."""
    return Derived(np.transpose, weight.unpadded(Derived(np.sum, weight.partials, 0)))
