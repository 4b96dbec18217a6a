"""A model's plan for training or for inference."""

from collections.abc import Callable
from dataclasses import replace

from gcnbench.fused.kernels.cpu.steps import amx
from gcnbench.fused.kernels.cpu.steps.tiles import padded
from gcnbench.fused.planner import rewriting
from gcnbench.fused.planner.fusion import fused
from gcnbench.fused.planner.gradients import Backward
from gcnbench.fused.planner.held import Held
from gcnbench.fused.planner.nodes.aggregation import set_up_of
from gcnbench.fused.planner.nodes.inputs import Restore
from gcnbench.fused.planner.nodes.loss import CrossEntropy
from gcnbench.fused.planner.nodes.norms import BatchState, NormGradient, Standardised
from gcnbench.fused.planner.nodes.pointwise import Gate, Pointwise
from gcnbench.fused.planner.nodes.sums import Sum
from gcnbench.fused.planner.plan import Plan
from gcnbench.fused.planner.program import Program
from gcnbench.fused.planner.scheduler import Node, Scheduler
from gcnbench.fused.planner.sizes import Sizes
from gcnbench.fused.planner.two_layer import TwoLayer, is_two_layer
from gcnbench.fused.planner.weights import Weight
from gcnbench.models import operations as op
from gcnbench.models.operations import Value

TIGHT = 0.8  # of the memory limit; from there on, memory matters more than time
RECOMPUTED_FROM = 2**30  # bytes of the first layer
CHEAPER_THAN_MEMORY = 16  # terms of each of its values
REMADE_FROM = 4  # a gradient that many times as wide as the next layer is made twice, not kept


def make_plan(
    describe: Callable[[int], Value], sizes: Sizes, training: bool, memory_limit: int | None = None
) -> Plan:
    """To train with the cross-entropy of `describe(nodes)`, or only to compute that value."""
    nodes, edges = sizes.planned
    plan = _plan(describe(nodes), replace(sizes, nodes=nodes, edges=edges), training, thrifty=False)
    thrifty = memory_limit is not None and plan.peak_bytes > TIGHT * memory_limit
    if thrifty or (nodes, edges) != (sizes.nodes, sizes.edges):
        return _plan(describe(sizes.nodes), sizes, training, thrifty)
    return plan


def hold_for(result: Value, sizes: Sizes) -> Held:
    values = op.ordered([result])
    attends = any(isinstance(value, op.Attend) for value in values)  # that weighs whole rows
    widest = max((own.width for own in values if isinstance(own, op.Aggregate)), default=0)
    return Held(sizes, None if attends else sizes.panel(widest))


def _plan(result: Value, sizes: Sizes, training: bool, thrifty: bool) -> Plan:
    result = rewriting.numbered(result)
    if not (training and sizes.dropout):
        result = rewriting.without_dropout(result)
    values, features = op.ordered([result]), rewriting.features_of(result)
    weighted = any(isinstance(value, op.Aggregate) and value.matrix.weighted for value in values)
    held = hold_for(result, replace(sizes, weighted=sizes.weighted and weighted))
    if sizes.precision == "float32" and is_two_layer(result):
        return _two_layer_plan(held, result, features, training, thrifty)
    masks = [value for value in values if isinstance(value, op.Drop | op.Attend) and sizes.dropout]
    result = rewriting.cheapest(result, features, sizes, training)
    epoch, remade = _epoch(held, result, thrifty) if training else (None, [])

    s, evaluated = Scheduler(held), rewriting.for_evaluation(result)
    s.schedule(fused([Restore((evaluated,), result.width, name=evaluated.name)], sizes))
    evaluation, made = s.finish("forward"), list(held.made.values())
    weights = sorted(
        (own for own in made if isinstance(own, Weight)), key=lambda w: w.parameter.part
    )
    plan = Plan(
        _name(sizes, remade), held, features, set_up_of(held).finish("set-up"), epoch, evaluation
    )
    plan.masks = masks
    plan.statistics = [own.running[:, : own.width] for own in made if isinstance(own, BatchState)]
    for weight in weights:
        plan.weights.setdefault(weight.parameter.name, []).append(weight.unpadded(weight.value))
        if epoch:
            mean = weight.unpadded(weight.adam.mean)
            plan.first_moments.setdefault(weight.parameter.name, []).append(mean)
            epoch.parts.setdefault("step", []).extend(weight.update())
    return plan


def _two_layer_plan(
    held: Held, logits: Value, features: op.Input, training: bool, thrifty: bool
) -> Plan:
    own = TwoLayer(held, logits, thrifty)
    epoch = own.epoch() if training else None
    plan = Plan("Numba two-layer", held, features, Program({}), epoch, own.evaluation())
    plan.weights, plan.first_moments = own.weights(), own.first_moments()
    return plan


def _epoch(held: Held, logits: Value, thrifty: bool) -> tuple[Program, list[Node]]:
    logits = rewriting.for_loss(logits)
    loss = CrossEntropy((logits,), logits.width, name=f"gradient of {logits.name}")
    names = {own.name for value in op.ordered([logits]) for own in value.parameters}
    effects = fused([loss, *Backward(names).run(logits, loss).effects], held.sizes)
    nodes = op.ordered(effects)
    recomputed = _first_layers(nodes, held.sizes, thrifty)
    s = Scheduler(held, {*recomputed, *_narrow_gradients(nodes, held)})
    s.schedule(effects)
    return s.finish("backward"), [node for node in recomputed if s.was_remade(node)]


def _first_layers(nodes: list[Node], sizes: Sizes, thrifty: bool) -> list[Node]:
    """Those products of fixed features that are made again each time that they are needed."""
    # With batch norm, one would be made four times in an epoch, and not twice.
    normed = {x for n in nodes if isinstance(n, Pointwise) and n.norm for x in n.inputs}
    found: list[Node] = []
    for node in nodes:
        if isinstance(node, Sum) and all(x.is_fixed for x in node.inputs):
            large = sizes.planned[0] * node.width * 4 >= RECOMPUTED_FROM
            cheap = sum(x.width for x in node.inputs) <= CHEAPER_THAN_MEMORY
            if thrifty or ((large or cheap) and node not in normed):
                found.append(node)
        elif isinstance(node, Standardised) and node.inputs[0] in found:
            found.append(node)
    return found


def _narrow_gradients(nodes: list[Node], held: Held) -> list[Node]:
    """Batch norm needs its gradient in two passes. The next layer's may be much smaller to keep.

    Without panels, the forward gather has needed an array that wide already.
    """
    gates = (node.inputs[0] for node in nodes if isinstance(node, NormGradient))
    return [
        gate
        for gate in gates
        if isinstance(gate, Gate) and gate.weights and gate.width > (held.panel or gate.width)
        if REMADE_FROM * sum(padded(own.width) for own in gate.weights) <= padded(gate.width)
    ]


def _name(sizes: Sizes, recomputed: list[Node]) -> str:
    found = ["Numba tiled", "first layer recomputed"] if recomputed else ["Numba tiled"]
    if sizes.in_pairs:
        found.append("bfloat16 instructions, AMX" if amx.is_usable() else "bfloat16 instructions")
    elif sizes.precision == "bfloat16":
        found.append("bfloat16 storage, float32 products")
    return ", ".join(found)
