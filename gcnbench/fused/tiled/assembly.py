"""From a model's description and initial weights to its layers."""

import functools
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from gcnbench.fused.kernels.cpu.steps import amx
from gcnbench.fused.kernels.cpu.steps.activation import ACTIVATIONS
from gcnbench.fused.kernels.cpu.steps.dropout import NO_DROPOUT
from gcnbench.fused.kernels.cpu.steps.tiles import padded
from gcnbench.fused.tiled.adjacency import Adjacency
from gcnbench.fused.tiled.attention import Attention
from gcnbench.fused.tiled.features import DenseFeatures, SparseFeatures, padded_features
from gcnbench.fused.tiled.gated import ROWS_PER_FEATURE, GatedGradient
from gcnbench.fused.tiled.layers import Activation, Layer, Source
from gcnbench.fused.tiled.masks import Masks
from gcnbench.fused.tiled.nonzeros import MARKED_COST, worth_marking
from gcnbench.fused.tiled.norms import BatchNorm, LayerNorm, NoNorm
from gcnbench.fused.tiled.operands import in_pairs
from gcnbench.fused.tiled.parameters import Parameter, Weight
from gcnbench.fused.tiled.program import Pool, Program, schedule_of
from gcnbench.fused.tiled.propagation import FixedAggregation, FixedMatrix
from gcnbench.fused.workspace import Workspace
from gcnbench.training.problem import Problem

DENSE_FROM = 0.1  # the share of nonzero features from which dense products are faster
GATHER_COST = 6  # of one neighbour, in terms of a dense product
SAMPLED_ROWS = 1000
RECOMPUTED_FROM = 2**30  # bytes of one activation


class Assembly:
    """Takes over the problem's arrays."""

    def __init__(self, problem: Problem) -> None:
        self.model = model = problem.model
        self.inference = problem.inference
        if not model.propagation.weighted:
            problem.graph.weights = None
        self.space = space = Workspace(problem)
        self.schedule = schedule_of(space.matrix.indptr, space.threads)
        self.storage = np.uint16 if problem.precision == "bfloat16" else np.float32
        self.adjacency = Adjacency.of(space, problem)
        self.attends = model.propagation.kind == "attention"
        self.masks = Masks(problem.dropout, problem.seed)
        self.initial = dict(zip(problem.names, problem.weights, strict=True))
        self.parameters: dict[str, list[Parameter]] = {name: [] for name in problem.names}
        self.activations: list[Activation] = []
        self.mask_readers: list[Callable[[Program], np.ndarray]] = []

        each = (5 if model.bias else 3) if self.attends else 1
        own = [name for name in problem.names if name.startswith("weight_")]
        convolutions = [own[k : k + each] for k in range(0, len(own), each)]
        source = self._features(problem)
        for depth, names in enumerate(convolutions):
            last = names is convolutions[-1] and not model.head
            self._note_mask(source)
            self.output = self._convolution(depth, source, names, last)
            if not last:
                width = self.initial[names[0]].shape[1] // model.branches
                source = self._activation(depth, self.output, width, problem)
        if model.head:
            self._note_mask(source)
            head = self._parameter("head", source)
            self.output = Layer(
                source, head.width, None, [(source, head)], self._vector("head_bias")
            )

    @property
    def classes(self) -> int:
        return (self.output.aggregated or self.output.direct[0])[1].weights().shape[1]

    def details(self, program: Program) -> list[str]:
        """What the name of the implementation should add."""
        found = ["first layer recomputed"] * any(a.recomputed for a in self.activations)
        if self.storage == np.uint16:
            native = in_pairs(program)
            found.append(
                "bfloat16 instructions" if native else "bfloat16 storage, float32 products"
            )
            found += ["AMX"] * (native and amx.is_usable())
        return found

    def program(self, pool: Pool | None = None, training: bool = False) -> Program:
        # Attention weighs whole rows.
        panel = None if self.attends else self.adjacency.panel(np.dtype(self.storage).itemsize)
        return Program(self.schedule, self.storage, panel, pool, training)

    @functools.cached_property
    def _matrix(self) -> FixedMatrix:
        return FixedMatrix.of(self.adjacency, self.model.propagation)

    def _features(self, problem: Problem) -> Source:
        x, nodes = problem.features, self.space.nodes
        problem.features = None  # so that only the padded copy stays
        dropout = self.masks.new() if self.model.input_dropout else NO_DROPOUT
        if x is None:
            x = sp.eye_array(nodes, dtype=np.float32, format="csr")
        if not isinstance(x, np.ndarray):
            if dropout.threshold or x.nnz < DENSE_FROM * nodes * x.shape[1]:
                return SparseFeatures(x, self.space, dropout, backward=not self.inference)
            x = x.toarray()
        sample = x[:: nodes // SAMPLED_ROWS + 1]
        self.density = np.count_nonzero(sample) / sample.size
        marked = worth_marking(self.density / dropout.gain)
        rows = padded_features(x, self.space, self.program(), marked)
        return DenseFeatures(rows, x.shape[1], dropout, marked)

    def _aggregates_first(self, features: DenseFeatures) -> bool:
        """Whether to make ÂX. It lacks the zeros of X, which products could skip."""
        nodes, edges = self.adjacency.size
        skipped = features.width * (1 - MARKED_COST * self.density)
        worth_skipping = features.marked and skipped > GATHER_COST * 2 * edges / nodes
        return not (features.dropout.threshold or worth_skipping)

    def _convolution(self, depth: int, source: Source, names: list[str], last: bool) -> Layer:
        *own, message = (self._parameter(names[0], source, b) for b in range(self.model.branches))
        if f"skip_{depth}" in self.initial:
            own.append(self._parameter(f"skip_{depth}", source))
        layer = Layer(source, message.width, direct=[(source, weight) for weight in own])
        layer.bias = self._vector(names[4] if len(names) == 5 else f"bias_{depth}")
        layer.bias_learns = last or self.model.norm != "batch"
        if self.attends:
            layer.aggregated = self._attention(names, last), message
        elif self.inference:  # every pass starts from the features, so ÂX is not kept
            layer.aggregated = FixedAggregation(self._matrix, last, False), message
            if isinstance(source, DenseFeatures) and self._aggregates_first(source):
                layer.narrow_input = source.x if source.x.width < message.width else None
        elif isinstance(source, DenseFeatures) and self._aggregates_first(source):
            smoothed = self._matrix.times(source.x, self.program())
            once = DenseFeatures(smoothed, source.width, NO_DROPOUT)
            layer.direct.append((once, message))
            if not own:
                layer.source = once  # which frees the features
        else:
            layer.aggregated = FixedAggregation(self._matrix, last, bool(own)), message
        return layer

    def _attention(self, names: list[str], last: bool) -> Attention:
        sending, receiving = (self._parameter(name) for name in names[1:3])
        bias = self._vector(names[3]) if len(names) == 5 else None
        shape, dropout = self.initial[names[1]].shape, self.masks.new()
        attention = Attention(self.adjacency, shape, sending, receiving, bias, dropout, last)
        if dropout.threshold:
            self.mask_readers.append(functools.partial(attention.mask, order=self.space.order))
        return attention

    def _activation(self, depth: int, layer: Layer, width: int, problem: Problem) -> Activation:
        norm = NoNorm(layer.width)
        if self.model.norm:
            gain, shift = (self._parameter(f"norm_{part}_{depth}") for part in ("weight", "bias"))
            batch = self.model.norm == "batch"
            norm = BatchNorm(gain, shift, self.space.nodes) if batch else LayerNorm(gain, shift)
        function = ACTIVATIONS["elu" if self.attends else self.model.activation]
        recomputed = not layer.aggregated and self._is_short_of_memory(width, problem)
        activation = Activation(layer, norm, function, self.masks.new(), width, recomputed)
        if not layer.aggregated and activation.skips_zeros(self.program()):
            activation.shortcut = self._gated_gradient(layer, norm)
        self.activations.append(activation)
        return activation

    def _gated_gradient(self, layer: Layer, norm: NoNorm) -> GatedGradient | None:
        terms = [(s.x, weight) for s, weight in layer.direct if isinstance(s, DenseFeatures)]
        features = sum(x.width for x, _ in terms)
        if isinstance(norm, LayerNorm) or self.adjacency.size[0] < ROWS_PER_FEATURE * features:
            return None
        return GatedGradient(terms, norm if isinstance(norm, BatchNorm) else None, self.program())

    def _is_short_of_memory(self, width: int, problem: Problem) -> bool:
        """Whether to make the first activation again from ÂX, each time that it is needed."""
        nodes, edges = self.adjacency.size
        itemsize = np.dtype(self.storage).itemsize
        matrices = [array for name, array in self.initial.items() if name.startswith("weight_")]
        inputs = padded(len(matrices[0])) * self.model.branches
        columns = inputs + padded(width) * (len(matrices) + self.model.head)
        needed = nodes * columns * itemsize + 8 * edges
        # With batch norm it would be made four times in an epoch, and not twice.
        large = nodes * width * 4 >= RECOMPUTED_FROM and self.model.norm != "batch"
        return large or problem.is_tight(needed)

    def _note_mask(self, source: Source) -> None:
        if source.dropout.threshold:
            self.mask_readers.append(functools.partial(source.mask, order=self.space.order))

    def _vector(self, name: str) -> Weight | None:
        return self._parameter(name) if name in self.initial else None

    def _parameter(
        self, name: str, source: Source | None = None, branch: int | None = None
    ) -> Weight:
        """A matrix that multiplies `source`, or without one a vector."""
        initial, place = self.initial[name], list(self.initial).index(name)
        if source is None:
            initial = initial.reshape(-1)
        elif branch is not None:
            initial = np.hsplit(initial, self.model.branches)[branch]
        if self.inference:
            return Weight(initial, parts=0)
        parts = 1 if isinstance(source, SparseFeatures) else self.space.threads
        self.parameters[name].append(Parameter(self.space, initial, place, parts))
        return self.parameters[name][-1]
