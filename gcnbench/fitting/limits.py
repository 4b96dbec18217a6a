"""The memory and the disk that a call in the caller's process may take."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from gcnbench.base.keys import Key
from gcnbench.base.resources import available_memory

KERNELS = 96 * 2**20  # Numba's compiler and the code that it loads


@dataclass(frozen=True)
class Limits:
    memory: Annotated[
        int | None, Key("The most that the call adds to the process", ge=1, size=True, auto=True)
    ] = None
    disk: Annotated[int, Key("The space for arrays that do not fit in it", ge=0, size=True)] = 0
    cache_dir: Annotated[Path | None, Key("Where that space is", wanted="a folder")] = None

    def for_engine(self, held: int, later: int = 0) -> "Limits":
        """What a plan may take, beside what the call has `held` so far and will hold `later`."""
        room = available_memory()
        if self.memory:
            room = min(room, self.memory - held - min(KERNELS, self.memory // 8))
        return replace(self, memory=max(room - later, 1))
