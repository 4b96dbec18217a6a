"""What the planner hands to the runner, and the memory that it will take."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

from gcnbench.fused.planner import placement
from gcnbench.fused.planner.held import Held
from gcnbench.fused.planner.printing import as_text
from gcnbench.fused.planner.program import Program, arrays_of
from gcnbench.fused.planner.symbols import Array, Given, Symbol
from gcnbench.models.operations import Input, Value


@dataclass(eq=False, repr=False)
class Plan:
    implementation: str
    held: Held
    features: Input  # in the form that it reads them
    set_up: Program
    epoch: Program | None  # None in a plan for inference
    evaluation: Program  # empty where the graph is trimmed
    # Each parameter by its name, as runs of its columns.
    weights: dict[str, list[Symbol]] = field(default_factory=dict)
    first_moments: dict[str, list[Symbol]] = field(default_factory=dict)
    statistics: list[Symbol] = field(default_factory=list)  # of each batch norm
    masks: Sequence[Value] = field(default_factory=list)  # the operations that drop
    layer_shares: Sequence[float] = (1.0,)  # of the rows that each layer computes
    near: int = 0  # the nodes that have to come first, in the order of their hops
    gathering: int = 0  # the nodes that need their neighbours

    @property
    def program(self) -> Program:
        """The one that is run again and again."""
        return self.epoch or self.evaluation

    @functools.cached_property
    def lasting(self) -> list[Array]:
        """The held arrays that outlive the set-up."""
        arrays = [self.held.graph, self.held.order, *self.program.arrays()]
        return [array for array in dict.fromkeys(arrays) if array.life == "held"]

    def set_up_spans(self) -> dict[Array, range]:
        """The passes of the set-up during which each of its arrays exists."""
        items = self.set_up.items
        first: dict[Array, int] = {}
        last: dict[Array, int] = {}
        for number, item in enumerate(items):
            for array in arrays_of(item):
                first.setdefault(array, 0 if isinstance(array.contents, Given) else number)
                last[array] = number
        last |= dict.fromkeys(self.lasting, len(items))
        return {array: range(first[array], last[array] + 1) for array in first}

    @property
    def set_up_bytes(self) -> int:
        spans, sizes = self.set_up_spans().items(), self.held.sizes
        moments = range(len(self.set_up.items))
        peaks = [sum(a.memory_bytes for a, span in spans if k in span) for k in moments]
        if sizes.trimmed_from:  # the whole graph, each node's place, and what is kept of both
            nodes, edges = sizes.trimmed_from
            given = (array for array in self.set_up.arrays() if isinstance(array.contents, Given))
            whole = 12 * nodes + 8 * (1 + sizes.weighted) * edges
            kept = self.held.graph.nbytes + 8 * sizes.nodes  # with their order and labels
            peaks = [kept + own for own in (*peaks, whole + sum(array.nbytes for array in given))]
        elif self.near:  # putting those nodes first copies their rows of the graph
            arrays = {*self.set_up.arrays(), *self.lasting}
            taken = sum(array.nbytes for array in arrays if isinstance(array.contents, Given))
            peaks.append(taken + 8 * sizes.edges * self.near // sizes.nodes)
        return max(peaks, default=0)

    @property
    def running_bytes(self) -> int:
        lasting = sum(array.memory_bytes for array in self.lasting)
        return lasting + self.program.chunk_bytes + placement.shared_size(self.program.buffers)

    @property
    def evaluation_bytes(self) -> int:
        """What the first evaluation adds to a plan for training."""
        held = {array for array in self.evaluation.arrays() if array.life == "held"}
        own = sum(array.memory_bytes for array in held.difference(self.lasting))
        own += self.evaluation.chunk_bytes if self.epoch else 0
        both = placement.shared_size(self.program.buffers, self.evaluation.buffers)
        return own + both - placement.shared_size(self.program.buffers)

    @property
    def training_bytes(self) -> int:
        """The peak before any evaluation."""
        return max(self.set_up_bytes, self.running_bytes)

    @property
    def peak_bytes(self) -> int:
        """Of the plan's own arrays, with the graph and the features."""
        return max(self.set_up_bytes, self.running_bytes + self.evaluation_bytes)

    @property
    def disk_bytes(self) -> int:
        held = sum(placement.in_pages(array.nbytes) for array in self.lasting if array.on_disk)
        return held + max(self.program.disk_bytes, self.evaluation.disk_bytes)

    @property
    def disk_bytes_per_epoch(self) -> int:
        """Read and written."""
        return sum(item.traffic.nbytes for item in self.program.items if item.traffic)

    def __repr__(self) -> str:
        return as_text(self)
