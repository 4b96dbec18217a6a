"""TEMPORARY: import from `training.problem` and `training.engine`."""

from gcnbench.training.engine import BETA1, BETA2, EPSILON, Engine, Lap, no_lap
from gcnbench.training.problem import Problem

__all__ = ["BETA1", "BETA2", "EPSILON", "Engine", "Lap", "Problem", "no_lap"]
