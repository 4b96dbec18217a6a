"""`profile=true`: one more epoch, under the profiler that can see into the engine."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

from gcnbench.engines.fused import FusedEngine
from gcnbench.harness.worker.profiling.lines import profile_lines
from gcnbench.results.record import MOST_OPERATIONS
from gcnbench.training.engine import no_lap
from gcnbench.training.inference import ForwardPasses


def profile_epoch(engine: Any, inference: bool, device: str, file: Path | None) -> dict[str, Any]:
    """Writes a Chrome trace, and returns the result's fields. A rank without a `file` only takes
    part in the epoch."""
    epoch = partial((ForwardPasses(engine) if inference else engine).step, no_lap)
    if file is None:
        epoch()
        return {}
    # Each profiler needs a library that the other's engines do without.
    if isinstance(engine, FusedEngine) and hasattr(engine.network, "plan"):
        from gcnbench.harness.worker.profiling.kernels import profile_kernels

        costs = profile_kernels(engine.network, file)
    elif "torch" in sys.modules:
        from gcnbench.harness.worker.profiling.torch_operators import profile_torch

        getattr(engine, "name_operations", lambda: None)()
        costs = profile_torch(epoch, device, file)
    else:
        costs = profile_lines(epoch, type(engine), file)
    return {
        "profile_seconds": costs.seconds,
        "profile_operations": costs.costliest(MOST_OPERATIONS),
    }
