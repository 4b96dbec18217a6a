"""A layer's sum of products, and the activation that makes it the next layer's input."""

import functools
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from gcnbench.fused.kernels.cpu.steps.activation import RELU, activate, activate_backward
from gcnbench.fused.kernels.cpu.steps.dropout import Dropout
from gcnbench.fused.kernels.cpu.steps.tiles import Rows
from gcnbench.fused.tiled.gated import GatedGradient
from gcnbench.fused.tiled.masks import applied, dense_mask, gains
from gcnbench.fused.tiled.nonzeros import Marked, worth_marking
from gcnbench.fused.tiled.norms import NoNorm
from gcnbench.fused.tiled.operands import Dense, Operand, Paired, dense_operand, in_pairs
from gcnbench.fused.tiled.parameters import ColumnSums, Weight
from gcnbench.fused.tiled.program import Program
from gcnbench.fused.tiled.table import Table

REMADE_FROM = 4  # a gradient that many times as wide as the next layer is made twice, not kept

Terms = list[tuple[Weight, Rows]]


class Source(Protocol):
    """A layer's input, after dropout."""

    dropout: Dropout

    def operand(self, program: Program) -> Operand:
        """Its tile in the current pass."""

    def mask(self, scratch: Program, order: np.ndarray) -> np.ndarray:
        """What dropout kept in the last epoch."""


class Aggregation(Protocol):
    """Each direction takes a tile, ends the pass, and gives a tile of the next."""

    def forward(self, program: Program, messages: Rows) -> Rows: ...

    def backward(self, program: Program, gradient: Rows) -> Rows: ...

    def arrived(self, program: Program) -> Rows:
        """The tile that `backward` took, once more."""


@dataclass
class Layer:
    """aggregate(source @ message) + Σ input @ weight + bias, for the `direct` inputs."""

    source: Source
    width: int
    aggregated: tuple[Aggregation, Weight] | None = None
    direct: list[tuple[Source, Weight]] = field(default_factory=list)
    bias: Weight | None = None
    bias_learns: bool = True  # batch norm cancels a bias
    narrow_input: Rows | None = None  # in inference, the source's rows, to be aggregated first

    def forward(self, program: Program) -> Rows:
        if self.aggregated and self.narrow_input:
            aggregation, weight = self.aggregated
            gathered = dense_operand(program, aggregation.forward(program, self.narrow_input))
            gathered.multiply(weight, z := program.tile(self.width), False)
        elif self.aggregated:
            aggregation, weight = self.aggregated
            z = program.tile(self.width)
            self.source.operand(program).multiply(weight, z, False)
            z = aggregation.forward(program, z)
        else:
            z = program.tile(self.width)
        for number, (source, weight) in enumerate(self.direct):
            source.operand(program).multiply(weight, z, bool(number or self.aggregated))
        return program.copy(z, z, bias=self.bias.vector) if self.bias else z

    def add_bias_gradient(self, program: Program, gradient: Rows) -> None:
        if self.bias and self.bias_learns:
            sums, partial = ColumnSums(program, gradient, gradient), self.bias.partials[0, 0]
            program.after_pass(lambda: np.copyto(partial, sums.collect()[0]))

    def backward(self, program: Program, gradient: Rows) -> None:
        self.add_bias_gradient(program, gradient)
        terms = []
        if self.aggregated:
            aggregation, weight = self.aggregated
            terms.append((self.source, weight, aggregation.backward(program, gradient)))
            if self.direct:
                gradient = aggregation.arrived(program)
        terms += [(source, weight, gradient) for source, weight in self.direct]
        for source, weight, arriving in terms:
            source.operand(program).add_gradient(weight, arriving)
        if isinstance(self.source, Activation):
            self.source.backward(program, [term[1:] for term in terms])


class Activation:
    """dropout(function(norm(layer))). Only the norm's input is kept, or nothing if `recomputed`."""

    def __init__(
        self, layer: Layer, norm: NoNorm, function: int, dropout: Dropout, width: int,
        recomputed: bool = False,
    ) -> None:  # fmt: skip
        self.layer, self.norm, self.function, self.dropout = layer, norm, function, dropout
        self.width, self.recomputed = width, recomputed
        self.shortcut: GatedGradient | None = None

    def forward(self, program: Program) -> None:
        z = self.kept(program) if self.recomputed else self._computed(program)
        if self.layer.aggregated:  # it takes the place of the product's panels
            self.stored = Table.of(program, z)
        elif not self.recomputed:
            self.stored = Table([program.copy(z, program.take(z.width))])
        self.norm.finish(program, z)

    def feed(self, program: Program, z: Rows, following: Layer) -> Rows:
        """In inference: the next layer's result, from this layer's tile `z`."""
        z = program.once((self, "kept"), lambda: self.norm.prepare(program, z))
        self.norm.finish(program, z)
        if not (following.aggregated and following.direct):
            return following.forward(program)
        self.stored = Table.of(program, z)
        result = following.forward(program)
        self.stored.release(program)
        return result

    def _computed(self, program: Program) -> Rows:
        return self.norm.prepare(program, self.layer.forward(program))

    def kept(self, program: Program) -> Rows:
        def make() -> Rows:
            return self._computed(program) if self.recomputed else self.stored.read(program)

        return program.once((self, "kept"), make)

    def operand(self, program: Program) -> Dense | Paired | Marked:
        return program.once(self, lambda: self._activated(program))

    def _activated(self, program: Program) -> Dense | Paired | Marked:
        z, dropout = self.kept(program), applied(self.dropout, program)
        h = program.tile(z.width, np.uint16 if in_pairs(program) else np.float32)
        program.add(activate, z, self.norm.affine, self.function, dropout, h)
        return Marked(program, h) if self.skips_zeros(program) else dense_operand(program, h)

    def skips_zeros(self, program: Program) -> bool:
        dropped = worth_marking(1 / applied(self.dropout, program).gain)
        return (self.function == RELU or dropped) and not in_pairs(program)

    def backward(self, program: Program, terms: Terms) -> None:
        """From each weight that multiplied this, and the gradient of that product."""
        gradient = self._through_function(program, terms)
        if self.shortcut:
            self.layer.add_bias_gradient(program, gradient)
            self.shortcut.backward(program, self.kept, gradient)
            return
        carry = functools.partial(self._carry, program, terms, gradient)
        gradient = self.norm.backward(program, self.kept, gradient, carry)
        if not self.recomputed:
            self.stored.release(program)
        self.layer.backward(program, gradient)

    def _carry(self, program: Program, terms: Terms, gradient: Rows) -> Rows:
        """Where the next layer is narrow, its gradients are kept and this one is made again."""
        weights, arriving = zip(*terms, strict=True)
        narrow = REMADE_FROM * sum(each.width for each in arriving) <= gradient.width
        # Without panels, the forward gather has needed an array that wide already.
        again = narrow and len(gradient.panels(program.panel)) > 1
        tables = [Table.of(program, tile) for tile in (arriving if again else [gradient])]
        program.barrier()
        tiles = [table.copy(program) if again else table.read(program) for table in tables]
        for table in tables:
            table.release(program)
        if again:
            return self._through_function(program, list(zip(weights, tiles, strict=True)))
        return tiles[0]

    def _through_function(self, program: Program, terms: Terms) -> Rows:
        h = self.operand(program)
        if not isinstance(h, Marked):
            gradient = program.tile(self.layer.width)
            for number, (weight, arriving) in enumerate(terms):
                h.pass_back(weight, arriving, gradient, number > 0)
        elif self.function == RELU:
            return h.gated(terms, self.dropout.gain)
        else:  # a value of 0 that dropout kept has a gradient too
            gradient = Marked(program, gains(program, self.dropout, h.h.width)).gated(terms, 1.0)
        arguments = self.kept(program), self.norm.affine, self.function, self.dropout, gradient
        program.add(activate_backward, *arguments)
        return gradient

    def mask(self, scratch: Program, order: np.ndarray) -> np.ndarray:
        return dense_mask(scratch, self.dropout, self.width, order)
