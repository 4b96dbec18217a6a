"""Every full-batch model on several ranks, with what a rank holds and sends."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.multiprocessing.reductions import StorageWeakRef

from gcnbench import Unsupported
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.process.outcome import ExchangeFailed
from gcnbench.harness.sizing.ranks import estimate
from gcnbench.harness.worker.check import check_engine, make_check_problem
from gcnbench.harness.worker.inference_check import check_inference
from gcnbench.training.engine import no_lap
from gcnbench.training.inputs import make_problem
from gcnbench.training.partition import part_of
from tests.distributed.threads import ThreadGroup, on_ranks
from tests.engines.variants import FEW_SAMPLES, INPUTS, OPTIONS, VARIANTS, variant_case
from tests.helpers import bundled, dataset_of, engine_class

DistributedEngine = bundled("engine", "distributed")
CLASSIC = "gcn", "sage", "gat"
REFUSED = {"drop_edge": "cannot drop edges", **dict.fromkeys(FEW_SAMPLES, "trains full-batch")}


def check(case, size=3):
    def work(group):
        verify = check_inference if case.inference else check_engine
        verify(partial(DistributedEngine, group=group), make_check_problem(case), group)

    on_ranks(size, work)


def some(pairs, quick):
    return [pytest.param(*pair, marks=[] if quick(*pair) else pytest.mark.slow) for pair in pairs]


@pytest.mark.parametrize(
    ("model", "inputs", "options"),
    some(
        [(model, inputs, options) for model in CLASSIC for inputs in INPUTS for options in OPTIONS],
        lambda model, inputs, options: (
            options == "all" and CLASSIC.index(model) == list(INPUTS).index(inputs)
        ),
    ),
)
def test_bias_norm_skip_and_head_match_the_reference(model, inputs, options):
    check(variant_case(model, INPUTS[inputs], OPTIONS[options], "model.hidden=16"), 2)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["train", "inference"])
@pytest.mark.parametrize(("number", "variant"), list(enumerate(sorted(VARIANTS.keys() - REFUSED))))
def test_the_other_models_match_the_reference(number, variant, mode):
    inputs = list(INPUTS.values())[number % len(INPUTS)]
    check(variant_case(variant, inputs, "model.layers=3", f"mode={mode}"))


def test_features_wider_than_one_exchange():
    check(variant_case("sage", "graph.features=300", OPTIONS["ogb"]), 2)


@pytest.mark.parametrize("variant", REFUSED)
def test_what_cannot_be_divided_is_refused_with_the_reason(variant):
    with pytest.raises(Unsupported, match=REFUSED[variant]):
        DistributedEngine(make_check_problem(variant_case(variant)))


def trained(engine):
    losses = [engine.step(no_lap) for _ in range(3)]
    return losses, engine.logits(), engine.running_statistics()


@settings(max_examples=15)
@given(
    model=st.sampled_from(CLASSIC),
    inputs=st.sampled_from(list(INPUTS.values())),
    nodes=st.integers(1, 30),
    density=st.sampled_from([0, 0.1, 1]),
    size=st.integers(2, 5),
)
def test_any_division_gives_the_losses_of_one_rank(model, inputs, nodes, density, size):
    """Ranks may have no node, no training node, or no edge to another."""
    # A bias before batch norm is stepped by rounding alone, which the running means would show.
    options = "model.norm=batch model.skip=true model.head=true model.hidden=8 train.lr=1e-3"
    case = variant_case(model, inputs, options)

    def problem():
        edges = round(density * nodes * (nodes - 1) / 2)
        return make_problem(case, random_graph(nodes, edges, 0, case.graph.weighted))

    losses, logits, statistics = trained(DistributedEngine(problem()))
    ranks = on_ranks(size, lambda own: trained(DistributedEngine(part_of(problem(), own), own)))
    np.testing.assert_allclose(np.concatenate([rank[1] for rank in ranks]), logits, atol=2e-2)
    for own_losses, _, own_statistics in ranks:
        np.testing.assert_allclose(own_losses, losses, atol=1e-3)
        np.testing.assert_allclose(own_statistics, statistics, atol=1e-2)
        np.testing.assert_equal(own_statistics, ranks[0][2][:])


@pytest.mark.parametrize("model", CLASSIC)
def test_the_losses_are_those_of_torch_in_one_process(model):
    case = variant_case(model, "graph.nodes=300 graph.features=7", OPTIONS["all"])

    def losses(engine):
        return [engine.step(no_lap) for _ in range(5)]

    def work(group):
        return losses(
            DistributedEngine(part_of(make_problem(case, dataset_of(case)), group), group)
        )

    expected = losses(engine_class("torch")(make_problem(case, dataset_of(case))))
    np.testing.assert_allclose(on_ranks(3, work), [expected] * 3, atol=1e-4)


def test_a_rank_that_loses_another_while_gradients_are_summed_says_so():
    class Cut(ThreadGroup):
        def all_reduce(self, tensor):
            raise ExchangeFailed("Connection reset")

    case = variant_case("gcn")

    def work(group):
        DistributedEngine(part_of(make_check_problem(case), group), group).epoch(no_lap)

    with pytest.raises(ExchangeFailed):
        on_ranks(2, work, Cut)


class Watchful(ThreadGroup):
    """It notes the most arrays from other ranks that it held at once."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.received, self.most_held = [], 0

    def send_recv(self, outgoing, target, incoming, source):
        super().send_recv(outgoing, target, incoming, source)
        self.received.append(StorageWeakRef(incoming.untyped_storage()))
        self.most_held = max(self.most_held, sum(not own.expired() for own in self.received))


@pytest.mark.parametrize("features", ["0", "24", "24 model.input_dropout=false"])
@pytest.mark.parametrize("model", CLASSIC)
def test_a_rank_holds_one_others_rows_and_sends_what_the_estimate_says(model, features):
    words = "graph.nodes=3000 model.layers=3 model.norm=batch model.dropout=0.5"
    case = variant_case(model, words, f"graph.features={features}")

    def work(group):
        engine = DistributedEngine(part_of(make_problem(case, dataset_of(case)), group), group)
        before = group.sent_bytes
        engine.step(no_lap)
        return group.most_held, group.sent_bytes - before

    held, sent = zip(*on_ranks(4, work, Watchful), strict=True)
    assert held == (1, 1, 1, 1)
    assert np.mean(sent) == pytest.approx(estimate(case, 4).sent_bytes, rel=0.02)
