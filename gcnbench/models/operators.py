from typing import Any

from gcnbench.models.model import Propagation as Propagation  # TEMPORARY

Tensor = Any  # TEMPORARY
