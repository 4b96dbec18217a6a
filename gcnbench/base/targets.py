"""Import the object that a `target: module:Object` key names."""

import importlib
from typing import Any


def load_target(target: str) -> Any:
    module, _, name = target.partition(":")
    return getattr(importlib.import_module(module), name)


def target_of(named: Any) -> str:
    """The `target` that loads this class or function."""
    return f"{named.__module__}:{named.__qualname__}"
