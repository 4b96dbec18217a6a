"""What would make a case fit: bfloat16, fewer hidden units, sampling, or several ranks."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from gcnbench.base.targets import target_of
from gcnbench.harness.case import Case
from gcnbench.harness.sizing import ranks
from gcnbench.harness.sizing.ladder import Ladder
from gcnbench.harness.sizing.probes import Probes
from gcnbench.models.gcn import GCN
from gcnbench.models.sage import Sage
from gcnbench.results.analysis.cost_model import CostModel, Range, fits_in

PROBES = 3  # that the remedies usually take
SPARE = 1.05  # a peak has to leave this much room, since the next run's will differ
NARROWEST, MOST_NARROWED, MOST_RANKS = 16, 8, 4096
BATCH, FANOUT, SAMPLES = 1024, 10, 4096  # the defaults of the sampled models
MATRIX_BYTES = 20  # for an entry, while a sampler's matrix is made beside the graph
KEPT_BY_AUTOGRAD = 10  # arrays of a batch's rows, for each layer


@dataclass
class Remedy:
    change: str  # the keys to add
    peak_bytes: int  # of one rank, if there are several
    fits: bool | None  # true only where a probe or a plan with the change has shown it
    basis: Literal["measured", "at most", "counted", "planned"]
    note: str | None = None
    measured: bool = field(init=False)  # at the target's size

    def __post_init__(self) -> None:
        self.measured = self.basis == "measured"


def find_remedies(ladder: Ladder, least: float, deadline: float) -> list[Remedy]:
    """`least` is the low end of the target's own peak."""
    case, memory = ladder.probes.target.case, ladder.probes.memory
    return _by_probes(ladder, least, deadline) + counted_remedies(case, memory)


def counted_remedies(case: Case, memory: int) -> list[Remedy]:
    if case.device != "cpu" or case.model.own or case.inference:
        return []
    return [*_sampling(case, memory), *_ranks(case, memory)]


def _by_probes(ladder: Ladder, least: float, deadline: float) -> list[Remedy]:
    """Each change gets a probe of its own. What it saves of a small graph says little of a large
    one, whose peak may be set by a phase that the change does not touch."""
    probes, case, memory = ladder.probes, ladder.probes.target.case, ladder.probes.memory
    sizes, seconds = sorted(ladder.rungs), (deadline - time.monotonic()) / PROBES
    halvings = next((k for k in sizes if ladder.seconds(k) <= seconds), sizes[-1])
    size = case.graph.nodes, case.graph.edges
    # The bound counts fixed costs many times over, and no remedy has more of them than the target.
    slack = CostModel([ladder.rungs[halvings]]).peak_at_most(*size) - least

    def probed(changed: Probes, change: str) -> Remedy | None:
        point = ladder.measure(changed, halvings, change)
        if not point or point.failure or not point.memory:
            return None
        peak = CostModel([point]).peak_at_most(*size) if halvings else max(point.peaks)
        fits = fits_in(memory, Range(peak, peak - slack * bool(halvings), peak * SPARE))
        return Remedy(change, round(peak), fits, "at most" if halvings else "measured")

    def narrowed(width: int) -> Remedy | None:
        return probed(probes.narrowed(width), f"model.hidden={width}")

    hidden = case.model.hidden
    widths = [w for k in range(1, MOST_NARROWED.bit_length()) if (w := hidden >> k) >= NARROWEST]
    narrower = narrowed(widths.pop()) if widths else None
    halved = None
    if case.precision == "float32":
        halved = probed(probes.in_bfloat16(), "precision=bfloat16")
    while narrower and narrower.fits and widths:
        if time.monotonic() + ladder.seconds(halvings) > deadline:
            break
        if not (wider := narrowed(widths.pop())) or not wider.fits:
            break
        narrower = wider
    return [remedy for remedy in (halved, narrower) if remedy]


def _counted(change: str, peak: float, memory: int, note: str) -> Remedy:
    """A count leaves out set-up and the allocator, so it can only rule a change out."""
    return Remedy(change, round(peak), None if peak <= memory else False, "counted", note)


def _sampling(case: Case, memory: int) -> Iterator[Remedy]:
    """Counted, since a batch would cover all of a probe. Identity features gain nothing."""
    graph, model = case.graph, case.model
    if model.target not in map(target_of, (GCN, Sage)) or not graph.features:
        return
    if model.target == target_of(Sage):
        name, rows = "sage_sampled", [BATCH * (1 + FANOUT) ** k for k in range(model.layers + 1)]
    else:
        name, rows = "fastgcn", [BATCH] + [SAMPLES] * model.layers
    rows = [min(count, graph.nodes) for count in rows]
    row = graph.features * graph.feature_density * (4 if graph.feature_density == 1 else 8)
    batch = 2 * rows[-1] * row + KEPT_BY_AUTOGRAD * sum(rows[1:-1]) * model.hidden * 4
    entries = 2 * graph.edges + graph.nodes
    peak = graph.nodes * (row + 32) + max(MATRIX_BYTES * entries, 12 * entries + batch)
    yield _counted(f"model={name}", peak, memory, "it trains on samples")


def _ranks(case: Case, memory: int) -> Iterator[Remedy]:
    if not ranks.can_estimate(case):
        return
    note = "the peak of each rank" + ", in float32" * (case.precision != "float32")
    for workers in range(case.ranks + 1, MOST_RANKS + 1):
        peak = ranks.estimate(case, workers).peak_bytes
        remedy = _counted(f"engine=distributed engine.workers={workers}", peak, memory, note)
        if remedy.fits is not False:
            yield remedy
            return
