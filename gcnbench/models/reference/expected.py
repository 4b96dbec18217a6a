"""What a reference answers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Derivatives:
    loss: float
    gradients: list[np.ndarray]  # weight decay included
    slack: list[np.ndarray]  # how far rounding may move each gradient, as far as one pass can tell
    # How far it moves the loss and each gradient in further passes, which run when asked for.
    deviations: Iterable[list[Any]] = ()
