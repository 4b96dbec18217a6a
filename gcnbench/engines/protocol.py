"""Where engines that were modelled on `scipy_manual.py` at 308b434 import the protocol from."""

from gcnbench.training.engine import BETA1, BETA2, EPSILON, Engine, Lap, no_lap
from gcnbench.training.problem import Problem

__all__ = ["BETA1", "BETA2", "EPSILON", "Engine", "Lap", "Problem", "no_lap"]
