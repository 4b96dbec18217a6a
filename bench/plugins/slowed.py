"""`fused` with a slowdown planted by an environment variable, which leaves the case's id alone."""

import os
import time

from gcnbench.engines.fused import FusedEngine
from gcnbench.training.engine import Lap


class SlowedEngine(FusedEngine):
    def step(self, lap: Lap) -> float:
        start = time.perf_counter()
        loss = super().step(lap)
        end = start + (time.perf_counter() - start) * float(os.environ["BENCH_SLOWDOWN"])
        while time.perf_counter() < end:
            pass
        return loss
