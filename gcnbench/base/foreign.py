"""Objects of libraries that gcnbench takes as input and does not import."""

import sys
from typing import Any


def is_instance(value: Any, module: str, *classes: str) -> bool:
    """Whoever has such an object has imported its library, and nobody else should pay for that."""
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for name in classes)
