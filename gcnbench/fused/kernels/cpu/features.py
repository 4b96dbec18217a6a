"""What the CPU that Numba compiles for can do."""

import functools

from llvmlite import binding
from numba import config


@functools.cache
def has_feature(name: str) -> bool:
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return f"+{name}" in features.split(",")


def register_lanes() -> int:
    """The float32 that eight vector registers hold, or sixteen of Arm's."""
    return 128 if has_feature("avx512f") else 64
