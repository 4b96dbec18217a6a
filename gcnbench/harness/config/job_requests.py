"""Where jobs go, and what the job of one case asks for. Jobs import it, so it loads no Hydra."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from gcnbench.base.keys import Key
from gcnbench.base.resources import USABLE_SHARE, WORKER_BASELINE
from gcnbench.base.units import format_bytes
from gcnbench.harness.case import Case

GIB = 2**30
SPARE_MINUTES = 5  # beyond limits.seconds, for starting and for making the graph


def _line(value: Any) -> str | None:
    text = str(value) if type(value) in (str, int) else ""  # an account may be a number
    return text if text.strip() and text.isprintable() else None


Text = Annotated[str | None, Key("As for sbatch", read=_line, wanted="one line of text")]
One = Annotated[Literal[1] | None, Key("Only 1", wanted="1, as a case is one task on one node")]


@dataclass(frozen=True)
class Request:
    cores: int
    minutes: float
    memory: int | None  # None leaves it to the cluster
    gpus: int

    def describe(self) -> str:
        parts = [f"{self.cores} core(s)", f"{self.minutes:g} min"]
        parts += [format_bytes(self.memory)] if self.memory else []
        return ", ".join(parts + [f"{self.gpus} GPU(s)"] * (self.gpus > 0))


@dataclass(frozen=True)
class Launcher:
    """None of it is part of a case. What is None follows from each case."""

    cluster: str  # slurm or local
    sbatch: dict[str, Any]  # for submitit's SlurmExecutor
    cpus_per_task: Annotated[int | None, Key("Physical cores", ge=1)] = None
    timeout_min: Annotated[float | None, Key("For the whole job", gt=0, lt=1e6)] = None
    mem_gb: Annotated[float | None, Key("In GiB", gt=0, lt=1e6)] = None
    array_parallelism: Annotated[int, Key("Jobs at once", ge=1)] = 256
    name: Text = None
    submitit_folder: Annotated[Path | None, Key("For scripts and logs", wanted="a folder")] = None
    nodes: One = None
    tasks_per_node: One = None

    @property
    def memory(self) -> int | None:
        return round(self.mem_gb * GIB) if self.mem_gb else None

    @property
    def remote(self) -> bool:
        """Whether cases may run on hardware that this process cannot see."""
        return self.cluster == "slurm"

    @property
    def asks_for_gpus(self) -> bool:
        flags = as_flags(self.sbatch)
        counted = (value for name, value in flags.items() if name.startswith("gpus"))
        return any(counted) or "gpu" in str(flags.get("gres"))

    def request(self, case: Case) -> Request:
        ranks = case.ranks
        # Ranks take a GPU each, from the named one on.
        gpus = 0 if case.device == "cpu" else int(case.device.partition(":")[2] or 0) + ranks
        return Request(
            cores=max(self.cpus_per_task or 1, case.threads, ranks),
            minutes=self.timeout_min or math.ceil(case.limits.seconds / 60) + SPARE_MINUTES,
            memory=self.memory or self._room_for(case.limits.memory, ranks, gpus),
            gpus=gpus,
        )

    def _room_for(self, limit: int | None, ranks: int, gpus: int) -> int | None:
        """Enough that the node does not lower limits.memory, unless sbatch is told otherwise."""
        flags = as_flags(self.sbatch)
        by_gpu = "mem_per_gpu" in flags and (gpus or self.asks_for_gpus)
        if limit is None or by_gpu or "mem" in flags or "mem_per_cpu" in flags:
            return None
        return (math.ceil(ranks * (limit + WORKER_BASELINE) / USABLE_SHARE / GIB) + 1) * GIB


def as_flags(parameters: dict[str, Any]) -> dict[str, Any]:
    """submitit's parameters that are set, with its additional ones, and `_` for `-` in names."""
    flags = {**parameters, **parameters.get("additional_parameters", {})}
    return {name.replace("-", "_"): value for name, value in flags.items() if value is not None}
