"""Hold an engine to the float64 reference for a few steps.

Each step is judged from the engine's own weights, so rounding cannot build up and the
tolerances stay tight. Adam hides a gradient's scale, so the gradients are compared themselves.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gcnbench.errors import Diverged, Incorrect
from gcnbench.reference import reference_for
from gcnbench.training.protocol import BETA1, BETA2, EPSILON, Engine, Problem, no_lap

STEPS = 3
TOLERANCE = 2e-4  # of the largest entry
UPDATE_TOLERANCE = 2e-3  # of the learning rate
ROUNDING = 1e-6  # of a stored float32
UNDERFLOW = 1e-30  # very deep models have gradients that float32 cannot hold
OVERFLOW = (float(np.finfo(np.float32).max) / (1 - BETA2)) ** 0.5  # of Adam's second moment
BLOWN_UP, USUAL_LR = 10, 0.01  # a loss that many times the first; a rate that blows up no model


def check_engine(build: Callable[[Problem], Engine], problem: Problem) -> None:
    """Where the model itself blows up, rounding decides its gradients, and no engine can match."""
    gentler = replace(copy.deepcopy(problem), lr=USUAL_LR) if problem.lr > USUAL_LR else None
    losses: list[float] = []
    try:
        _check_steps(build, problem, losses)
    except Incorrect:
        if not (gentler and losses and max(losses) > BLOWN_UP * losses[0]):
            raise
    else:
        return
    _check_steps(build, gentler, [])
    raise Diverged(
        f"on the check's graph the loss grows from {losses[0]:.3g} to {max(losses):.3g} in "
        f"{len(losses)} steps, in float64 too; lower train.lr"
    )


def _check_steps(build: Callable[[Problem], Engine], problem: Problem, losses: list[float]) -> None:
    """The reference's losses are added to `losses`."""
    reference = reference_for(problem)
    lr, rates = problem.lr, reference.mask_rates
    weights = _doubles(problem.weights)
    means = [np.zeros_like(weight) for weight in weights]
    squares = [np.zeros_like(weight) for weight in weights]
    engine = build(problem)
    masks: list[Any] = [None] * len(rates)
    for step in range(1, STEPS + 1):
        loss = engine.step(no_lap)
        if rates:
            masks = _checked_masks(engine.dropout_masks(), masks, rates)
        expected = reference.derivatives(weights, masks)
        losses.append(expected.loss)
        if not all(abs(gradient).max() < OVERFLOW for gradient in expected.gradients):
            raise Diverged(
                f"on the check's graph the loss of step {step} is {expected.loss:.3g} in float64, "
                "and its gradients overflow in a float32 Adam"
            )
        _compare(f"loss in step {step}", loss, expected.loss, TOLERANCE * expected.loss + ROUNDING)
        new_weights, new_means = _doubles(engine.weights()), _doubles(engine.first_moments())
        for depth, weight in enumerate(weights):
            where = f"of {'layer' if problem.plain_gcn else 'weight'} {depth + 1} in step {step}"
            mean, wanted = new_means[depth], expected.gradients[depth]
            _compare(f"first moment {where}", mean, means[depth], math.inf)
            gradient = (mean - BETA1 * means[depth]) / (1 - BETA1)
            allowed = TOLERANCE * abs(wanted).max() + 10 * ROUNDING * abs(means[depth])
            _compare(f"gradient {where}", gradient, wanted, allowed + expected.slack[depth])

            squares[depth] = BETA2 * squares[depth] + (1 - BETA2) * gradient**2
            spread = np.sqrt(squares[depth] / (1 - BETA2**step)) + EPSILON
            updated = weight - lr * mean / (1 - BETA1**step) / spread
            allowed = UPDATE_TOLERANCE * lr + ROUNDING * abs(weight)
            _compare(f"updated weights {where}", new_weights[depth], updated, allowed)
        weights, means = new_weights, new_means
    logits = reference.logits(weights)
    _compare("logits", engine.logits(), logits, TOLERANCE * abs(logits).max())


def _doubles(arrays: list[np.ndarray]) -> list[np.ndarray]:
    return [np.array(array, np.float64) for array in arrays]


def _compare(what: str, found: Any, expected: Any, allowed: Any) -> None:
    found, expected = np.asarray(found), np.asarray(expected)
    if found.shape != expected.shape:
        raise Incorrect(f"{what}: shape {found.shape}, but the reference has {expected.shape}")
    excess = np.nan_to_num(abs(found - expected) - allowed - UNDERFLOW, nan=math.inf)
    if excess.max() > 0:
        worst = excess.argmax()
        raise Incorrect(
            f"{what}: {found.flat[worst]:.6g}, but the reference has {expected.flat[worst]:.6g}"
        )


def _checked_masks(
    masks: list[np.ndarray], previous: list[Any], rates: list[float]
) -> list[np.ndarray]:
    """The reference uses the engine's masks, so they must be shown to be real dropout."""
    if len(masks) != len(previous):
        raise Incorrect(f"{len(masks)} dropout masks for {len(previous)} layers")
    for depth, (mask, before, rate) in enumerate(zip(masks, previous, rates, strict=True), 1):
        variance = mask.size * rate * (1 - rate)
        if abs(mask.size * (1 - rate) - mask.sum()) > 6 * math.sqrt(variance) + 6:
            raise Incorrect(f"dropout of layer {depth} keeps {mask.mean():.1%}, not {1 - rate:.1%}")
        if variance > 15 and np.array_equal(mask, before):
            raise Incorrect(f"dropout of layer {depth} uses the same mask in every epoch")
    return [mask.copy() for mask in masks]
