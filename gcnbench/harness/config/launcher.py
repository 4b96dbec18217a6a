"""`hydra/launcher` and its keys, which have the names that hydra-submitit-launcher gave them."""

import re
import sys
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from gcnbench.base.errors import UsageError, suggestion
from gcnbench.base.keys import Key, keys_of
from gcnbench.base.validation import read_spec, refuse
from gcnbench.harness.config.job_requests import Launcher, Text
from gcnbench.harness.config.overrides import Axes

GROUP, PREFIX = "hydra/launcher", "hydra.launcher."
CLUSTERS = {"basic": None, "submitit_slurm": "slurm", "submitit_local": "local"}


def _flags(value: Any) -> dict[str, Any] | None:
    if not isinstance(value, dict) or any(isinstance(x, list | dict) for x in value.values()):
        return None
    return {name: flag for name, flag in value.items() if flag is not None and flag is not False}


Gpus = Annotated[int | None, Key("As for sbatch", ge=0)]
Lines = Annotated[
    list[str] | None, Key("As for submitit", wanted="a list of texts, such as ['module load cuda']")
]


@dataclass(frozen=True)
class SbatchOptions:
    """Passed on to submitit's SlurmExecutor."""

    partition: Text = None
    account: Text = None
    qos: Text = None
    constraint: Text = None
    exclude: Text = None
    nodelist: Text = None
    gres: Text = None
    comment: Text = None
    mem_per_cpu: Text = None
    mem_per_gpu: Text = None
    gpus_per_node: Gpus = None
    gpus_per_task: Gpus = None
    stderr_to_stdout: Annotated[bool | None, Key("As for submitit")] = None
    setup: Lines = None
    srun_args: Lines = None
    additional_parameters: Annotated[
        dict[str, Any] | None,
        Key(
            "Other options of sbatch",
            read=_flags,
            wanted="options of sbatch, such as {exclusive:true,reservation:mine}",
        ),
    ] = None

    def __post_init__(self) -> None:
        for name in self.additional_parameters or ():
            if name.replace("_", "-") in ("array", "output", "error", "job-name", "time", "wait"):
                remedy = f"gcnbench sets --{name} itself; see docs/cluster.md for its keys"
                refuse(f"{PREFIX}additional_parameters", self.additional_parameters, remedy)


def take_keys(given: Axes) -> dict[str, Any]:
    """Remove them from the overrides, so that they cannot reach a case."""
    if PREFIX[:-1] in given:
        raise UsageError(f"{PREFIX[:-1]}: no such key. Did you mean {GROUP}?")
    taken = {key: given.pop(key) for key in list(given) if key.startswith(PREFIX)}
    for key, values in taken.items():
        if len(values) > 1:
            raise UsageError(
                f"{key} holds for a whole sweep; give one value, in quotes if it has commas"
            )
    return {key: values[0] for key, values in taken.items()}


def read_launcher(
    node: dict[str, Any], choice: str | None, typed_keys: list[str]
) -> tuple[Launcher | None, list[str]]:
    """From Hydra's `hydra.launcher` node. Also gives notes for the user."""
    cluster = _cluster(choice, str(node.pop("_target_", "" if choice else "Basic")))
    if cluster is None:
        if typed_keys:
            raise UsageError(f"{typed_keys[0]} needs {GROUP}=submitit_slurm or submitit_local")
        return None, []
    if sys.platform == "win32":
        raise UsageError(f"{GROUP}=submitit_{cluster}: submitit does not run on Windows")
    known = [*keys_of(Launcher), *keys_of(SbatchOptions)]
    for name in node:
        if name not in known:
            raise UsageError(
                f"{PREFIX}{name}: no such key.{suggestion(name, known)} Other options of sbatch "
                f"go in {PREFIX}additional_parameters."
            )
    node = {name: value for name, value in node.items() if value is not None}
    sbatch = {k: v for k, v in asdict(read_spec(SbatchOptions, node, PREFIX)).items() if v}
    for name in ("mem_per_cpu", "mem_per_gpu") if "mem_gb" in node else ():
        if name in sbatch:
            refuse(PREFIX + name, sbatch[name], f"{PREFIX}mem_gb is set too; give one of them")
    unused = list(sbatch) if cluster == "local" else []
    note = f"Without effect with submitit_{cluster}: {', '.join(unused)}."
    spec = read_spec(Launcher, node, PREFIX, cluster=cluster, sbatch={} if unused else sbatch)
    if "${" in str(spec.submitit_folder) or not str(spec.submitit_folder).isprintable():
        remedy = "give a plain path; by default it is within out"
        refuse(f"{PREFIX}submitit_folder", spec.submitit_folder, remedy)
    return spec, [note] if unused else []


def _cluster(choice: str | None, target: str) -> str | None:
    if choice in CLUSTERS:
        return CLUSTERS[choice]
    if kind := re.search("Slurm|Local|Basic", target):
        return None if kind[0] == "Basic" else kind[0].lower()
    raise UsageError(f"{GROUP}: your own YAML file needs `defaults: [submitit_slurm]`")
