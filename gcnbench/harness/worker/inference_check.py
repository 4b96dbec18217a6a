"""Hold the forward pass that `mode=inference` times to the float64 reference."""

from dataclasses import replace

import numpy as np

from gcnbench.base.errors import Diverged
from gcnbench.harness.worker.check import STEPS, TOLERANCE, Build
from gcnbench.harness.worker.tolerance import COMPARISONS, require_close
from gcnbench.models.reference import reference_for
from gcnbench.training.group import SINGLE_PROCESS, ProcessGroup
from gcnbench.training.inference import ForwardPasses
from gcnbench.training.partition import part_of
from gcnbench.training.problem import Problem

NEAR_OVERFLOW = 1e30  # summed in another order, or on the way there, such a value overflows


def check_inference(build: Build, problem: Problem, group: ProcessGroup = SINGLE_PROCESS) -> None:
    """Several passes, since one may spoil an array that the next reads."""
    problem = with_varied_constants(problem)
    reference, compare = reference_for(problem), COMPARISONS[problem.precision]
    weights = [np.array(weight, np.float64) for weight in problem.weights]
    expected = reference.logits(weights)
    if not (largest := abs(expected).max()) < NEAR_OVERFLOW:
        raise Diverged(f"on the check's graph the logits reach {largest:.3g} in float64")
    passes = ForwardPasses(build(part_of(problem, group)))
    for number in range(1, STEPS + 1):
        found = group.concatenate(passes.logits().copy())
        comparison = compare(f"logits of pass {number}", found, expected, TOLERANCE * largest)
        require_close([comparison], reference.logit_deviations(weights))


def with_varied_constants(problem: Problem) -> Problem:
    """Biases start at 0 and a norm's gains at 1, where leaving them out would not show."""
    rng = np.random.default_rng([problem.seed, 6])

    def varied(array: np.ndarray) -> np.ndarray:
        if array.dtype.kind != "f" or not array.size or array.min() < array.max():
            return array
        spread = 0.5 * abs(array.max()) or 0.1
        return np.asarray(array + spread * rng.uniform(-1, 1, array.shape), array.dtype)

    return replace(problem, weights=list(map(varied, problem.weights)))
