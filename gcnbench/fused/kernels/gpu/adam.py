"""Adam with coupled weight decay, as torch defines it."""

import torch
import triton
import triton.language as tl


class AdamClock:
    """Adam's constants, on the device: a CUDA graph would replay any that the host passed it."""

    def __init__(
        self, lr: float, betas: tuple[float, float], epsilon: float, device: torch.device
    ) -> None:
        constants = [1, 1, *betas, lr, epsilon]  # beta^step comes first
        self.state = torch.tensor(constants, dtype=torch.float64, device=device)
        self._powers, self._betas = self.state[:2], self.state[2:4]

    def tick(self) -> None:
        self._powers.mul_(self._betas)


@triton.jit
def adam_rates(clock: tl.tensor) -> tuple[tl.tensor, ...]:
    """This step's constants, with the bias corrections folded into step size and epsilon."""
    root = tl.sqrt((1 - tl.load(clock + 1)).to(tl.float32))
    step = tl.load(clock + 4).to(tl.float32) * root / (1 - tl.load(clock)).to(tl.float32)
    mean_rate = (1 - tl.load(clock + 2)).to(tl.float32)
    square_rate = (1 - tl.load(clock + 3)).to(tl.float32)
    return mean_rate, square_rate, step, tl.load(clock + 5).to(tl.float32) * root


@triton.jit
def adam_change(
    gradient: tl.tensor, mean: tl.tensor, square: tl.tensor, mean_rate: tl.tensor,
    square_rate: tl.tensor, step: tl.tensor, epsilon: tl.tensor,
) -> tuple[tl.tensor, ...]:  # fmt: skip
    """The amount to subtract, and the new moments."""
    mean += (gradient - mean) * mean_rate
    # In torch's order: an overflowed square stays infinite, and never turns into NaN.
    square = square * (1 - square_rate) + (gradient * square_rate) * gradient
    return mean * step / (tl.sqrt(square) + epsilon), mean, square


@triton.jit
def adam_step(
    weights: tl.tensor, gradient: tl.tensor, means: tl.tensor, squares: tl.tensor, clock: tl.tensor,
    decay: tl.tensor, CELLS: tl.constexpr, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """Update a small, flat array of weights."""
    cells = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    real = cells < CELLS
    weight = tl.load(weights + cells, real, 0.0)
    mean_rate, square_rate, step, epsilon = adam_rates(clock)
    change, mean, square = adam_change(
        tl.load(gradient + cells, real, 0.0) + decay * weight, tl.load(means + cells, real, 0.0),
        tl.load(squares + cells, real, 0.0), mean_rate, square_rate, step, epsilon,
    )  # fmt: skip
    tl.store(weights + cells, weight - change, real)
    tl.store(means + cells, mean, real)
    tl.store(squares + cells, square, real)
