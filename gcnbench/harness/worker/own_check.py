"""Hold an engine to a float64 copy of the user's module, as it was written and on an edge list.

Dropout is off in both. Each step is compared from the engine's own weights, as in check.py.
"""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.linalg import norm
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

from gcnbench.base.errors import failed_allocation, one_line
from gcnbench.engines.own import AsWritten, without_dropout, without_functional_dropout
from gcnbench.harness.case import Case
from gcnbench.harness.worker.check import ROUNDING, STEPS, TOLERANCE, USUAL_LR
from gcnbench.harness.worker.inference_check import with_varied_constants
from gcnbench.harness.worker.own_model import showing_their_line, unsupported_if_it_raises
from gcnbench.harness.worker.tolerance import COMPARISONS, require_close
from gcnbench.training.autograd.own_module import load_arrays, state_arrays, trained
from gcnbench.training.engine import no_lap
from gcnbench.training.inference import ForwardPasses
from gcnbench.training.problem import Problem

State = dict[str, np.ndarray]

# By precision: the share by which further passes move each weight, to show what rounding can do;
JITTER = {"float32": 2e-6, "bfloat16": 2**-6}
# and what is left of a gradient that cancels, as a bias's does before a norm, beside the largest.
RESIDUE = {"float32": 2e-5, "bfloat16": 2**-7}
JITTERED_PAIRS = {"float32": 2, "bfloat16": 8}


class Verdict(NamedTuple):
    stochastic: bool  # whether an epoch draws random numbers
    unchecked_because: str | None


def check_own_model(case: Case, build: Callable[[Problem], AsWritten], problem: Problem) -> Verdict:
    """Raises Incorrect. The module first runs as written, so that its own errors come first."""
    problem = replace(problem, lr=min(problem.lr, USUAL_LR))  # overflow is for the run to find
    problem = with_varied_constants(problem) if problem.inference else problem
    plain = AsWritten(replace(copy.deepcopy(problem), precision="float32"))
    with showing_their_line(case.model, f" (on the check's graph of {plain.nodes} nodes)"):
        stochastic = _is_random(plain)
    with without_functional_dropout() if problem.inference else without_dropout(plain.module):
        obstacle = _obstacle(plain)
    plain.logits()
    try:
        reference = Float64Copy(problem)
    except Exception as error:
        if failed_allocation(error):
            raise
        obstacle = obstacle or f"it does not run in float64 ({one_line(error, 200)})"

    with unsupported_if_it_raises(case):
        engine = build(copy.deepcopy(problem))
        if not obstacle:
            (_compare_passes if problem.inference else _compare)(engine, reference, problem)
        # With dropout, whose kernels are compiled before the baseline too.
        (ForwardPasses(engine) if problem.inference else engine).step(no_lap)
    return Verdict(stochastic, obstacle)


def _obstacle(plain: AsWritten) -> str | None:
    if plain.inference and not np.isfinite(plain.logits()).all():
        return "its output is not finite on the check's graph, which has isolated nodes"
    if not (plain.inference or math.isfinite(plain.step(no_lap))):
        return "its loss is not finite on the check's graph, which has isolated nodes"
    if _is_random(plain):
        return "it draws random numbers in evaluation mode too"
    return None


def _is_random(engine: AsWritten) -> bool:
    """More than a sum in another order explains."""
    with torch.no_grad():
        state = copy.deepcopy(state_arrays(engine.module))
        first = engine.forward(engine.x, engine.edges).clone()
        load_arrays(engine.module, state)
        second = engine.forward(engine.x, engine.edges)
    return bool((first - second).abs().max() > 10 * ROUNDING * first.abs().max())


def _compare(engine: AsWritten, reference: "Float64Copy", problem: Problem) -> None:
    compare, residue = COMPARISONS[problem.precision], RESIDUE[problem.precision]
    for step in range(1, STEPS + 1):
        state = copy.deepcopy(state_arrays(engine.module))
        with without_dropout(engine.module):
            loss = engine.step(no_lap)
        found, expected = _after_step(engine, loss), reference.derivatives(state)
        largest = max(norm(own) for name, own in expected.items() if name.startswith("gradient"))
        comparisons = []
        for name, own in expected.items():
            allowed = TOLERANCE * abs(own).max() + residue * largest / math.sqrt(own.size)
            allowed += ROUNDING * (name == "loss")
            comparisons.append(compare(f"{name} in step {step}", found[name], own, allowed))
        require_close(comparisons, _deviations(reference.derivatives, state, expected, problem))

    state = copy.deepcopy(state_arrays(engine.module))
    with without_dropout(engine.module):
        logits = (expected := reference.outputs(state))["output"]
        comparison = compare("output", engine.logits(), logits, TOLERANCE * abs(logits).max())
        require_close([comparison], _deviations(reference.outputs, state, expected, problem))


def _compare_passes(engine: AsWritten, reference: "Float64Copy", problem: Problem) -> None:
    state, compare = copy.deepcopy(state_arrays(engine.module)), COMPARISONS[problem.precision]
    with without_functional_dropout():
        logits = (expected := reference.outputs(state))["output"]
        for number in range(1, STEPS + 1):
            found, allowed = ForwardPasses(engine).logits(), TOLERANCE * abs(logits).max()
            comparison = compare(f"output of pass {number}", found, logits, allowed)
            require_close([comparison], _deviations(reference.outputs, state, expected, problem))


def _after_step(engine: AsWritten, loss: float) -> State:
    """Copies of the loss, the gradients and the norms' running statistics."""
    found = {"loss": np.array(loss)}
    for name, own in trained(engine.module).items():
        gradient = torch.zeros_like(own) if own.grad is None else own.grad
        found[f"gradient of {name}"] = gradient.numpy(force=True)
    state = state_arrays(engine.module).items()
    found |= {name: own for name, own in state if name.endswith(("running_mean", "running_var"))}
    return {name: own.copy() for name, own in found.items() if own.size}


def _deviations(
    compute: Callable[[State], State], state: State, expected: State, problem: Problem
) -> Iterator[list[Any]]:
    """In opposite pairs, so that one of each flips a ReLU that is within rounding of zero."""
    rng, share = np.random.default_rng(problem.seed), JITTER[problem.precision]
    real = {name: own for name, own in state.items() if own.dtype.kind == "f"}
    for _ in range(JITTERED_PAIRS[problem.precision]):
        noise = {name: share * own * rng.standard_normal(own.shape) for name, own in real.items()}
        for sign in 1, -1:
            moved = {name: np.asarray(own + sign * noise[name]) for name, own in real.items()}
            yield [own - expected[name] for name, own in compute(state | moved).items()]


class Float64Copy(AsWritten):
    def __init__(self, problem: Problem) -> None:
        super().__init__(replace(copy.deepcopy(problem), precision="float32"))
        self.module.double()
        self.x = self.x.double()
        # Whether it runs at all.
        (self.outputs if self.inference else self.derivatives)(state_arrays(self.module))

    def derivatives(self, state: State) -> State:
        load_arrays(self.module, state)
        self.module.zero_grad()
        with without_dropout(self.module), _in_float64():
            loss = self.loss_of(self.x, self.edges)
        loss.backward()
        return _after_step(self, loss.item())

    def outputs(self, state: State) -> State:
        load_arrays(self.module, state)
        with _in_float64():
            return {"output": self.logits()}


class _Widened(TorchFunctionMode):
    """For code that asks for float32 by name, as `x.float()` does, or has kept such a tensor."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def widen(value: Any) -> Any:
            if isinstance(value, Tensor) and value.dtype == torch.float32:
                return value.double()
            return torch.float64 if value is torch.float32 else value

        args, kwargs = tree_map(widen, (args, kwargs or {}))
        return (Tensor.double if func is Tensor.float else func)(*args, **kwargs)


@contextmanager
def _in_float64() -> Iterator[None]:
    usual = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with _Widened():
            yield
    finally:
        torch.set_default_dtype(usual)
