"""`hydra/launcher` and its keys, which have the names that hydra-submitit-launcher gave them."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gcnbench.config.overrides import Axes, suggestion
from gcnbench.config.values import Values
from gcnbench.errors import UsageError
from gcnbench.runner.cluster.launcher import GIB, Launcher

GROUP, PREFIX = "hydra/launcher", "hydra.launcher."
CLUSTERS = {"basic": None, "submitit_slurm": "slurm", "submitit_local": "local"}


def _text(values: Values, key: str) -> str:
    if isinstance(values[key], int) and not isinstance(values[key], bool):
        values.set(key, str(values[key]))  # an account may be a number
    if not values.text(key, "some text").isprintable():
        values.refuse(key, "give one line of text")
    return values[key]


def _folder(values: Values, key: str) -> Path:
    if "${" in _text(values, key):
        values.refuse(key, "give a plain path; by default it is within out")
    return values.path(key, "a folder")


def _count_or_none(values: Values, key: str) -> int | None:
    return values.whole(key, 0) or None


def _one(values: Values, key: str) -> None:
    if values[key] != 1:
        values.refuse(key, "a case is one task on one node; give 1")


def _amount(values: Values, key: str) -> float:
    return values.number(key, "a number above 0, below a million", lambda x: 0 < x < 1e6)


def _lines(values: Values, key: str) -> list[str]:
    if not (isinstance(values[key], list) and all(isinstance(x, str) for x in values[key])):
        values.refuse(key, "give a list of texts, such as ['module load cuda']")
    return values[key]


def _flags(values: Values, key: str) -> dict[str, Any]:
    flags = values[key]
    if not isinstance(flags, dict) or any(isinstance(x, list | dict) for x in flags.values()):
        values.refuse(key, "give options of sbatch, such as {exclusive:true,reservation:mine}")
    for name in flags:
        if name.replace("_", "-") in ("array", "output", "error", "job-name", "time", "wait"):
            values.refuse(key, f"gcnbench sets --{name} itself; see docs/cluster.md for its keys")
    return {
        name: value for name, value in flags.items() if value is not None and value is not False
    }


_OWN: dict[str, Callable[[Values, str], Any]] = {
    "submitit_folder": _folder,
    "name": _text,
    "timeout_min": _amount,
    "mem_gb": _amount,
    "cpus_per_task": Values.count,
    "array_parallelism": Values.count,
    "nodes": _one,
    "tasks_per_node": _one,
}
_FOR_SBATCH: dict[str, Callable[[Values, str], Any]] = {
    **dict.fromkeys(("partition", "account", "qos", "constraint", "exclude", "nodelist"), _text),
    **dict.fromkeys(("gres", "comment", "mem_per_cpu", "mem_per_gpu"), _text),
    **dict.fromkeys(("gpus_per_node", "gpus_per_task"), _count_or_none),
    "stderr_to_stdout": Values.flag,
    "setup": _lines,
    "srun_args": _lines,
    "additional_parameters": _flags,
}
# A case has no checkpoint to be requeued from, and its cores follow from its threads.
_WITHOUT_EFFECT = ("signal_delay_s", "max_num_timeout", "cpus_per_gpu")


def take_launcher_keys(given: Axes) -> dict[str, Any]:
    """Remove them from the overrides, so that they cannot reach a case."""
    taken = {key: given.pop(key) for key in list(given) if key == GROUP or key.startswith(PREFIX)}
    for key, values in taken.items():
        if len(values) > 1:
            raise UsageError(
                f"{key} holds for a whole sweep; give one value, in quotes if it has commas"
            )
    if PREFIX[:-1] in given:
        raise UsageError(f"{PREFIX[:-1]}: no such key. Did you mean {GROUP}?")
    return {key: values[0] for key, values in taken.items()}


def read_launcher(
    config: dict[str, Any], given: dict[str, Any]
) -> tuple[Launcher | None, list[str]]:
    """From Hydra's `hydra.launcher` node. Also gives notes for the user."""
    target = str(config.pop("_target_", "" if GROUP in given else "Basic"))
    if given.get(GROUP) in CLUSTERS:
        cluster = CLUSTERS[given[GROUP]]
    elif kind := re.search("Slurm|Local|Basic", target):
        cluster = None if kind[0] == "Basic" else kind[0].lower()
    else:
        raise UsageError(f"{GROUP}: your own YAML file needs `defaults: [submitit_slurm]`")
    if cluster is None:
        if keys := [key for key in given if key != GROUP]:
            raise UsageError(f"{keys[0]} needs {GROUP}=submitit_slurm or submitit_local")
        return None, []
    if sys.platform == "win32":
        raise UsageError(f"{GROUP}=submitit_{cluster}: submitit does not run on Windows")
    known = [*_OWN, *_FOR_SBATCH, *_WITHOUT_EFFECT]
    for name in config:
        if name not in known:
            raise UsageError(
                f"{PREFIX}{name}: no such key.{suggestion(name, known)} Other options of sbatch "
                f"go in {PREFIX}additional_parameters."
            )
    values = Values({PREFIX[:-1]: config})
    own, options = (_read(values, rules) for rules in (_OWN, _FOR_SBATCH))
    if "mem_gb" in own and (others := sorted({"mem_per_cpu", "mem_per_gpu"} & set(options))):
        values.refuse(PREFIX + others[0], f"{PREFIX}mem_gb is set too; give one of them")
    unused = [name for name in _WITHOUT_EFFECT if config.get(name) is not None]
    if cluster == "local":
        unused, options = [*options, *unused], {}
    launcher = Launcher(
        cluster,
        folder=own.get("submitit_folder"),
        name=own.get("name"),
        cores=own.get("cpus_per_task"),
        minutes=own.get("timeout_min"),
        memory=round(own["mem_gb"] * GIB) if "mem_gb" in own else None,
        parallelism=own.get("array_parallelism", Launcher.parallelism),
        options=options,
    )
    note = f"Without effect with submitit_{cluster}: {', '.join(unused)}."
    return launcher, [note] if unused else []


def _read(values: Values, rules: dict[str, Callable[[Values, str], Any]]) -> dict[str, Any]:
    present = (name for name in rules if values[PREFIX + name] is not None)
    return {name: value for name in present if (value := rules[name](values, PREFIX + name))}
