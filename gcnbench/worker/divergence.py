"""Whether a loss that is not finite is the model's doing: plain torch gives a second opinion."""

from gcnbench.engines.protocol import Problem, no_lap
from gcnbench.engines.torch_plain import TorchEngine

NEAR_OVERFLOW = 1e30  # summed over the nodes in another order, such a loss overflows too


def overflows_in_torch(problem: Problem, epoch: int) -> bool:
    """Rounding can put the overflow off, so torch trains for longer than the engine did."""
    engine = TorchEngine(problem)
    return any(not engine.step(no_lap) < NEAR_OVERFLOW for _ in range(2 * epoch + 2))
