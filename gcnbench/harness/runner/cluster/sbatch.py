"""What sbatch is told: the options in a job's script, and the user's variables that may stay."""

import math
import os
from collections.abc import Collection
from typing import Any

from gcnbench.harness.config.job_requests import Launcher, Request, as_flags

# Each group settles one thing in several ways, so a job takes it from one source.
_HYPERTHREADS = {"threads_per_core", "hint", "ntasks_per_core", "extra_node_info"}
_TASKS = {"ntasks", "ntasks_per_node", "ntasks_per_gpu"}
_RIVALS = (
    _HYPERTHREADS,
    {"mem", "mem_per_cpu", "mem_per_gpu"},
    {"gpus", "gpus_per_node", "gpus_per_socket", "gpus_per_task"},
    {"cpus_per_task", "cpus_per_gpu"},
    {"requeue", "no_requeue"},
    {"cluster", "clusters"},
)
_RESERVED = {"array", "output", "error", "open_mode", "signal", "wait"}  # submitit relies on them
# SBATCH_X stands for the option --x, but for these.
_OPTION_OF = {
    "array_inx": "array", "burst_buffer": "bb", "cpu_freq_req": "cpu_freq", "mem_per_node": "mem",
    "req_switch": "switches", "timelimit": "time",
}  # fmt: skip
_USER_VARIABLES = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT", "SBATCH_")


def script_parameters(launcher: Launcher, request: Request, name: str) -> dict[str, Any]:
    """For submitit's SlurmExecutor, which leaves out those that are None."""
    parameters = {
        "job_name": name,
        "time": math.ceil(request.minutes),
        "cpus_per_task": request.cores,
        "mem": request.memory and f"{math.ceil(request.memory / 2**20)}M",
        "array_parallelism": launcher.array_parallelism,
        "signal_delay_s": 0,  # no early warning: a case has no checkpoint to write
        "use_srun": False,
        "wckey": None,  # a site that checks them does not know submitit's
        **launcher.sbatch,
    }
    given, more = as_flags(launcher.sbatch).keys(), {}
    if not given & _TASKS:
        more["ntasks"] = 1  # --gpus-per-task is refused without a count
    if not given & _HYPERTHREADS:
        more["threads_per_core"] = 1  # or Slurm counts each hyperthread towards --cpus-per-task
    parameters["additional_parameters"] = more | parameters.get("additional_parameters", {})
    if not launcher.asks_for_gpus:
        parameters["gpus_per_node"] = request.gpus or None
        if not request.gpus:
            parameters["mem_per_gpu"] = None  # refused for a job without a GPU
    if arguments := launcher.sbatch.get("srun_args"):
        # From Slurm 22.05, srun does not take this over from sbatch.
        own = f"--cpus-per-task={request.cores}"
        parameters |= {"use_srun": True, "srun_args": [own, *arguments]}
    return parameters


def user_variables(parameters: dict[str, Any]) -> tuple[dict[str, str], list[str]]:
    """Those to keep, and the names of those that would override the script."""
    flags = {name for flag in as_flags(parameters).items() for name in _settled_by(*flag)}
    taken = _RESERVED.union(flags, *(group for group in _RIVALS if group & flags))
    kept, overriding = {}, []
    for name, value in sorted(os.environ.items()):
        if name.startswith(_USER_VARIABLES):
            word = name.partition("_")[2].lower()
            if _settled_by(_OPTION_OF.get(word, word), value) & taken:
                overriding.append(name)
            else:
                kept[name] = value
    return kept, overriding


def exporting(parameters: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """With an --export that passes these variables on, where the user's would hold them back."""
    chosen = str(as_flags(parameters).get("export") or os.environ.get("SBATCH_EXPORT") or "ALL")
    listed = [name for name in chosen.split(",") if name.upper() not in ("NONE", "NIL")]
    if not names or "ALL" in map(str.upper, listed):
        return parameters
    more = parameters["additional_parameters"] | {"export": ",".join([*listed, *names])}
    return parameters | {"additional_parameters": more}


def _settled_by(option: str, value: Any) -> set[str]:
    return {option, "gpus"} if option == "gres" and "gpu" in str(value) else {option}


def chosen_clusters(launcher: Launcher) -> str | None:
    """Where sbatch sends jobs, in its own order of precedence. None is the local cluster."""
    flags = as_flags(launcher.sbatch)
    named = flags.get("clusters") or flags.get("cluster")
    named = named or os.environ.get("SLURM_CLUSTERS") or os.environ.get("SBATCH_CLUSTERS")
    return str(named) if named else None
