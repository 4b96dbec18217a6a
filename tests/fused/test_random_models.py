"""Models drawn from the operations, against the same operations in torch's float64."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.nn import functional

from gcnbench import Graph, Problem
from gcnbench.engines.fused import FusedEngine
from gcnbench.graphs.row_source import RowSource
from gcnbench.models import operations as op
from gcnbench.models.layers import Layer, Network, Parameters, Widths
from gcnbench.models.model import Model

WIDTHS = 1, 3, 7, 16, 17, 50, 80
HEADS = {3: 1, 16: 2, 50: 5}  # by width; each shape is compiled anew
MATRICES = [
    op.Propagation("symmetric", 1.0),
    op.Propagation("symmetric"),
    op.Propagation("laplacian"),
    op.Propagation("mean", weighted=False),
    op.Propagation("mean", 0.5),
    op.Propagation("sum", 1.5, weighted=False),
]
# Sizes to plan for, at which arrays are whole, in panels, and in blocks.
STANDS_FOR = None, (150_000, 150_000), (10**6, 10**9)


@dataclass(frozen=True)
class Drawn(Model):
    seed: int = 0

    def describe(self, features, widths):
        rng, parameters = np.random.default_rng(self.seed), Parameters()

        def pick(items):
            return items[rng.integers(len(items))]

        def layer(x, outputs=0):
            return Layer(parameters, widths, 0, x, outputs or x.width, True)

        def product(x, width):
            return op.multiply(x, layer(x, width).matrix("weight"))

        def start(width):
            x = op.drop(features) if rng.random() < 0.3 else features
            if features.form == "dense" and rng.random() < 0.2:
                x = op.aggregate(x, pick(MATRICES))
            return product(x, width)

        def other(width):
            """An earlier value, so that some have several readers, in several passes."""
            if rng.random() < 0.2:
                return start(width)
            x = pick(values)
            return x if x.width == width and rng.random() < 0.7 else product(x, width)

        def attend(x):
            own = layer(z := x if x.width in HEADS else product(x, pick([*HEADS])))
            heads = HEADS[z.width]
            vectors = [own.matrix(role, heads, z.width // heads) for role in "sr"]
            bias = own.vector("bias", heads) if rng.random() < 0.5 else None
            return op.attend(z, *vectors, bias, rng.random() < 0.3)

        def add(x):
            terms = [x, *(other(x.width) for _ in range(rng.integers(3)))]
            bias = layer(x).vector("bias") if rng.random() < 0.5 else None
            return op.add(*terms, scales=[pick([1, 1, 1, -0.5]) for _ in terms], bias=bias)

        def norm(x):
            own = layer(z := x if x.width > 3 else product(x, 17))  # a few values have no spread
            return op.norm(z, pick(["batch", "layer"]), own.vector("gain"), own.vector("shift"))

        def hidden(x):
            """The usual run of operations, for the rules that join them."""
            z = op.aggregate(product(x, pick(WIDTHS)), pick(MATRICES))
            return op.drop(op.activate(norm(z) if rng.random() < 0.5 else z, "relu"))

        def learnt(x):
            loop = parameters.add(op.Parameter((1,), None, role="self-loop"))
            return op.aggregate(x, MATRICES[0], loop)

        rules = [
            lambda x: op.aggregate(x, pick(MATRICES)),
            lambda x: product(x, pick(WIDTHS)),
            lambda x: op.activate(x, pick(["relu", "elu", "tanh"])),
            lambda x: op.join(x, other(pick(WIDTHS[:3]))) if x.width < 50 else x,
            *(op.drop, add, add, norm, hidden, hidden, learnt),
            *[attend] * (self.seed % 3 == 0) * 2,
        ]
        values = [start(pick(WIDTHS))]
        for _ in range(rng.integers(1, 8)):
            values.append(pick(rules)(values[-1]))
        logits = product(values[-1], widths.classes)
        if rng.random() < 0.7:
            logits = op.aggregate(logits, pick(MATRICES))
        return Network(logits, None, parameters.all())


class InPieces(RowSource):
    def __init__(self, rows):
        self.rows, self.shape = rows, rows.shape

    def read(self, start, stop):
        return self.rows[start:stop].copy()


def draw_problem(seed):
    """Two hubs, isolated nodes, and a last tile that is not full."""
    rng = np.random.default_rng([seed, 1])
    nodes, classes = int(rng.integers(130, 420)), int(rng.choice([2, 3, 7, 18]))
    linked = rng.permutation(nodes)[: nodes * 4 // 5]
    ends = rng.choice(linked, (2 * nodes, 2))
    ends[: nodes // 2, 0] = rng.choice(linked[:2], nodes // 2)
    graph = Graph.from_edges(nodes, ends)
    if rng.random() < 0.5:
        upper = sp.triu(graph.adjacency(), format="csr")
        upper.data *= rng.uniform(0.5, 1.5, upper.nnz).astype(np.float32)
        graph = Graph.from_triangle(upper, weighted=True)
    width, density = int(rng.choice([1, 16, 21, 70])), rng.choice([1, 1, 0.3, 0.05])
    x = (rng.normal(size=(nodes, width)) * (rng.random((nodes, width)) < density)).astype("f4")
    form = rng.choice(["dense", "dense", "sparse", "identity"])
    features = op.Input((), nodes if form == "identity" else width, form)
    model, widths = Drawn(seed=seed), Widths(features.width, 0, classes, 1)
    network = model.describe(features, widths)
    weights = [rng.normal(size=p.shape) / p.shape[0] ** 0.5 for p in network.parameters]
    problem = Problem(
        graph,
        {"dense": x, "sparse": sp.csr_array(x), "identity": None}[form],
        rng.integers(classes, size=nodes, dtype=np.int32),
        rng.random(nodes) < rng.choice([0.01, 0.05, 0.3, 1]),
        [weight.astype(np.float32) for weight in weights],
        widths,
        model,
        dropout=float(rng.choice([0, 0.5])),
        threads=int(rng.integers(1, 4)),
        memory_limit=rng.choice([None, 1]),
        stands_for=STANDS_FOR[rng.integers(3)],
    )
    problem.train_mask[rng.integers(nodes)] = True
    if problem.memory_limit and problem.stands_for and rng.random() < 0.7:
        problem.disk_limit, problem.disk_folder = 2**50, Path("spilled")
    problem.evaluated = seed % 2 == 0
    if form == "dense" and rng.random() < 0.5:
        problem.features = InPieces(x)
    return problem, network.logits


class Float64:
    """It copies the problem, since the engine overwrites it."""

    def __init__(self, problem):
        self.a, self.rate = (
            torch.tensor(problem.graph.adjacency().toarray()).double(),
            problem.dropout,
        )
        x = np.eye(len(self.a)) if problem.features is None else problem.features
        x = getattr(x, "rows", x)
        self.x = torch.tensor(x.toarray() if sp.issparse(x) else x).double()
        self.names, self.running = problem.names, {}

    def logits(self, result, weights, masks):
        """Without masks, it is an evaluation."""
        self.masks = None if masks is None else iter(masks)
        self.weights, found = dict(zip(self.names, weights, strict=True)), {}
        for value in op.ordered([result]):
            rule = getattr(self, type(value).__name__.lower())
            found[value] = rule(value, *map(found.get, value.inputs))
        return found[result]

    def input(self, value):
        return self.x

    def multiply(self, value, x):
        return x @ self.weights[value.weight.name]

    def add(self, value, *terms):
        bias = self.weights[value.bias.name] if value.bias else 0
        return sum(scale * x for scale, x in zip(value.scales, terms, strict=True)) + bias

    def join(self, value, *parts):
        return torch.hstack(parts)

    def activate(self, value, x):
        return getattr(functional, value.function)(x)

    def drop(self, value, x):
        if self.masks is None or not self.rate:
            return x
        gains = torch.tensor(next(self.masks)) / (1 - self.rate)
        if gains.dim() == 1:  # of the stored values
            return torch.zeros_like(x).masked_scatter(x != 0, x[x != 0] * gains)
        return x * gains.reshape(x.shape)

    def aggregate(self, value, x):
        kind, loop, weighted = value.matrix
        loop = self.weights[value.log_self_loop.name].exp() if value.log_self_loop else loop
        b = (self.a if weighted else self.a != 0) + loop * torch.eye(len(x), dtype=x.dtype)
        degrees = (b.sum(1) + (b.sum(1) == 0))[:, None]
        if kind in ("sum", "mean"):
            return b @ x / (degrees if kind == "mean" else 1)
        return b @ (x / degrees.sqrt()) / degrees.sqrt() * (-1 if kind == "laplacian" else 1)

    def norm(self, value, x):
        affine = [self.weights[own.name] for own in (value.gain, value.shift)]
        if value.kind == "layer":
            return functional.layer_norm(x, x.shape[1:], *affine)
        running = self.running.setdefault(value, (0 * x[0].detach(), 0 * x[0].detach() + 1))
        return functional.batch_norm(x, *running, *affine, self.masks is not None)

    def attend(self, value, z):
        i, j = (self.a + torch.eye(len(z))).nonzero().T
        z = z.unflatten(1, value.sending.shape)
        sent, received = (
            (z * self.weights[v.name]).sum(2) for v in (value.sending, value.receiving)
        )
        bias = self.weights[value.bias.name] if value.bias else 0
        powers = functional.leaky_relu(received[i] + sent[j] + bias, 0.2).exp()
        messages = self.drop(value, z) if value.drops_messages else z
        shares = self.drop(value, powers / torch.zeros_like(sent).index_add(0, i, powers)[i])
        return torch.zeros_like(z).index_add(0, i, shares[..., None] * messages[j]).flatten(1)


def hold_to_float64(seed):
    problem, result = draw_problem(seed)
    reference, training = Float64(problem), torch.tensor(problem.train_mask)
    labels, weights = torch.tensor(problem.labels).long(), [w.copy() for w in problem.weights]
    engine, means = FusedEngine(problem), [0] * len(weights)
    for _ in range(2):  # the second finds what the first has left in the arrays
        loss = engine.step(lambda part: None)
        leaves = [torch.tensor(w, dtype=torch.float64, requires_grad=True) for w in weights]
        logits = reference.logits(result, leaves, engine.dropout_masks())
        expected = functional.cross_entropy(logits[training], labels[training])
        assert loss == pytest.approx(expected.item(), rel=1e-4)
        gradients = [own.numpy() for own in torch.autograd.grad(expected, leaves)]
        before, means = means, [mean.astype(float) for mean in engine.first_moments()]
        floor = 1e-6 + 1e-4 * max(abs(own).max() for own in gradients)  # where terms cancel
        for old, new, wanted in zip(before, means, gradients, strict=True):
            allowed = 2e-4 * abs(wanted).max() + floor
            np.testing.assert_allclose((new - 0.9 * old) / 0.1, wanted, atol=allowed)
        weights = [weight.copy() for weight in engine.weights()]
        wanted = reference.logits(result, [torch.tensor(w).double() for w in weights], None).numpy()
        if "trimmed" not in engine.implementation:
            np.testing.assert_allclose(engine.logits(), wanted, atol=2e-4 * abs(wanted).max())

    problem = draw_problem(seed)[0]
    problem.weights, problem.inference = weights, True
    inferring = FusedEngine(problem)
    for own, trained in zip(
        inferring.running_statistics(), engine.running_statistics(), strict=True
    ):
        own[0][:], own[1][:] = trained
    np.testing.assert_allclose(inferring.infer(), wanted, atol=2e-4 * abs(wanted).max())


@pytest.mark.parametrize("seed", [*range(100), 241, 797, 1163])
def test_losses_gradients_and_logits_are_those_of_float64(seed):
    hold_to_float64(seed)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(100, 600, 100))
def test_many_more_models(first):
    for seed in range(first, first + 100):
        hold_to_float64(seed)
