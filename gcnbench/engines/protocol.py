"""Where engines that were modelled on `scipy_manual.py` at 308b434 import the protocol from."""

from gcnbench.training.protocol import BETA1, BETA2, EPSILON, Engine, Lap, Problem, no_lap

__all__ = ["BETA1", "BETA2", "EPSILON", "Engine", "Lap", "Problem", "no_lap"]
