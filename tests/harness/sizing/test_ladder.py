"""Which probes are chosen, and what is made of them, on a machine with made-up costs."""

from types import SimpleNamespace

import pytest

from gcnbench.harness.runner.planning import make_plan
from gcnbench.harness.sizing import ladder as ladder_module
from gcnbench.harness.sizing import remedies
from gcnbench.harness.sizing.answer import Answer
from gcnbench.harness.sizing.ladder import Ladder
from gcnbench.harness.sizing.probes import Probes
from gcnbench.harness.sizing.remedies import Remedy, find_remedies
from gcnbench.results.analysis.cost_model import CostModel
from gcnbench.results.analysis.points import make_points
from tests.helpers import MIB, made_up

GIB = 1024 * MIB


class Machine:
    """In place of a session: 10 µs for a node, 10 bytes for each of its hidden units, and 3 s to
    start. Set-up takes `setup` bytes a node, and training `tiles` more for a hidden unit."""

    settings = SimpleNamespace(repeats=1)

    def __init__(self, limit, setup=0, tiles=0):
        self.limit, self.setup, self.tiles, self.now = limit, setup, tiles, 0

    def peak(self, nodes, hidden, precision="float32"):
        training = nodes * (1000 + hidden * (10 if precision == "float32" else 5))
        return max(training + self.tiles * hidden, nodes * self.setup)

    def run(self, planned, repeat, label):
        graph, case = planned.case.graph, planned.case
        seconds = 1e-5 * graph.nodes
        peak = self.peak(graph.nodes, case.model.hidden, case.precision)
        assert peak <= self.limit
        self.now += (wall := 3 + 5 * seconds)
        fields = {"wall_seconds": wall, "limit_bytes": self.limit}
        return made_up(graph.nodes, graph.edges, seconds, peak, **fields)


@pytest.fixture
def climbed(monkeypatch):
    def climb(shape, seconds, limit=1000 * GIB, memory=GIB, **costs):
        machine = Machine(limit, **costs)
        for module in ladder_module, remedies:
            monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: machine.now))
        (target,) = make_plan([f"+shape={shape}", "+recipe=ogb"]).cases
        ladder = Ladder(Probes(target, memory), machine, "fused")
        ladder.climb(seconds)
        return ladder

    return climb


@pytest.mark.parametrize("seconds", [20, 60, 180, 1000])
def test_the_budget_is_kept_and_most_of_it_is_used(seconds, climbed):
    ladder = climbed("papers100m", seconds)
    assert seconds / 3 < ladder.session.now <= seconds and len(ladder.rungs) >= 3


def test_the_case_itself_runs_if_there_is_time_and_room(climbed):
    assert 0 in climbed("arxiv", 60).rungs
    assert min(climbed("arxiv", 60, limit=400 * MIB).rungs) == 1
    assert len(climbed("arxiv", 0).rungs) == 2


def test_remedies_are_probed_and_give_the_widest_layer_that_fits(climbed):
    nodes = 2_449_029
    ladder = climbed("products", 30, memory=5 * 10**9)
    found = find_remedies(ladder, nodes * 3560, 100)
    halved, narrower, sampled, ranks = found
    assert (halved.change, halved.fits) == ("precision=bfloat16", False)
    assert halved.peak_bytes == pytest.approx(nodes * 2280, rel=1e-4)
    assert (narrower.change, narrower.fits) == ("model.hidden=64", True)
    assert narrower.peak_bytes == pytest.approx(nodes * 1640, rel=1e-4)
    assert sampled.change == "model=fastgcn" and ranks.note == "the peak of each rank"
    assert ranks.change.startswith("engine=distributed") and ranks.peak_bytes < 5e9
    assert not any(remedy.measured for remedy in found)
    assert (sampled.fits, ranks.fits) == (None, None)  # they were only counted


@pytest.mark.parametrize("seconds", [0, 30])
@pytest.mark.parametrize(("per_node", "some_fit"), [(3900, False), (5000, True)])
def test_nothing_is_said_to_fit_below_a_set_up_that_the_probes_hide(
    seconds, per_node, some_fit, climbed
):
    nodes = 2_449_029
    ladder = climbed("products", seconds, memory=nodes * per_node, setup=4000, tiles=MIB / 8)
    peak = ladder.costs().peak
    assert peak.high >= nodes * 4000 * 0.999
    found = find_remedies(ladder, peak.low, ladder.session.now + 30)
    offered = [remedy for remedy in found if remedy.fits]
    assert all(nodes * 4000 * 0.999 <= r.peak_bytes <= nodes * per_node for r in offered)
    assert bool(offered) == some_fit


def test_time_is_linear_work_and_the_waits_at_the_targets_size():
    def stalls(nodes, edges):
        return edges * (0 if nodes < 10_000 else 1e-7 if nodes < 100_000 else 3e-7)

    def seconds(nodes):
        return 0.002 + 1e-6 * nodes + stalls(nodes, 5 * nodes)

    points = make_points(made_up(n, 5 * n, seconds(n)) for n in (2000, 8000, 32_000))
    found = CostModel(points, scaled=True).costs(10**6, 5 * 10**6, stalls).seconds
    assert found.value == pytest.approx(seconds(10**6)) and found.low < found.value < found.high


def test_the_peak_follows_the_largest_probes_and_its_reserve_grows_more_slowly():
    live = {2000: 9 * MIB, 8000: 18 * MIB, 32_000: 42 * MIB}  # the last two: 10 MiB + 1 for 1,000
    results = (made_up(n, 5 * n, 1, 1.1 * used, live_cpu_bytes=used) for n, used in live.items())
    found = CostModel(make_points(results), scaled=True).peak(10**6, 5 * 10**6)
    assert found.value == pytest.approx((1010 + 101 / 31.25 ** (1 / 3)) * MIB, rel=1e-3)
    assert found.low < 1010 * MIB and found.high > 1.2 * 1010 * MIB


def test_probes_keep_the_model_and_the_density_as_far_as_a_simple_graph_can():
    (target,) = make_plan(["+shape=reddit", "+recipe=ogb", "limits.memory=1GiB"]).cases
    probes = Probes(target, 2**36)
    probe = probes.at(4).case
    assert (probe.graph.nodes, probe.graph.edges) == (14_560, 3_581_670)
    assert probe.model == target.case.model and probe.limits.memory is None
    assert probes.size(9) == (455, 455 * 454 // 8) and probes.size(0) == (232_965, 57_307_946)


def test_a_probes_allocator_shrinks_with_its_graph():
    (target,) = make_plan(["+shape=arxiv", "+recipe=ogb", "engine=torch_tuned"]).cases
    probes, key = Probes(target, GIB), "MALLOC_MMAP_THRESHOLD_"
    thresholds = [int(probes.at(halvings).case.engine.env[key]) for halvings in (0, 3, 9)]
    assert thresholds == pytest.approx([2**25, 2**22, 2**19], rel=1e-3)


def test_the_sentence():
    advice = [
        Remedy("precision=bfloat16", 5 * GIB, False, "at most"),
        Remedy("model.hidden=64", GIB, True, "measured"),
        Remedy("model=fastgcn", 2 * GIB, None, "counted", "it trains on samples"),
    ]
    figures = 2, 1, 4, 9 * GIB, 8 * GIB, 10 * GIB, 4 * GIB, False, 8, 10**6, 5 * 10**6
    assert Answer("pyg", "cpu", "pyg", *figures, "train", False, advice).sentence() == (
        "pyg at 1M nodes and 5M edges does not fit in 4 GiB: it peaks at 9 GiB (8 GiB – 10 GiB) "
        "and takes 2 s (1 s – 4 s) for an epoch, estimated from a graph 8× smaller. It would fit "
        "with model.hidden=64 (1 GiB measured). Size it again to learn whether it fits with "
        "model=fastgcn (2 GiB counted: it trains on samples). It would still not fit with "
        "precision=bfloat16 (5 GiB at most)."
    )
