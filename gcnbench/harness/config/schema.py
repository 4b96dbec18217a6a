"""Every key, gathered from where it is declared.

The keys of a case are the fields of its specs in case.py, and those of one graph or model are
declared by its `target`. The keys that no spec holds are declared here.
"""

import copy
import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import yaml

from gcnbench.base.errors import UsageError, one_line
from gcnbench.base.keys import Declaration, Key, keys_of
from gcnbench.base.targets import load_target
from gcnbench.graphs.sizes import MAX_NODES
from gcnbench.harness.case import Case, EngineSpec, Limits
from gcnbench.training.settings import GraphSpec, ModelSpec, TrainSpec

GROUPS = ("graph", "model", "engine")
_PACKAGE = Path(__file__).resolve().parents[2]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
# In a group's YAML file: the dataclass that declares its own keys, if the target does not.
DECLARED_BY = "_keys_"
RANKS = "_ranks_"  # in an engine's file: that it is distributed, and over how many ranks


@dataclass(frozen=True)
class GraphSize:
    nodes: Annotated[int, Key("The number of nodes, such as `1e6`", ge=1, le=MAX_NODES)] = 5000
    edges_per_node: Annotated[
        float, Key("Undirected edges for each node; may be fractional", ge=0, lt=1e18)
    ] = 2.0
    edges: Annotated[
        int | None, Key("A count, in place of `graph.edges_per_node`", ge=0, le=2**63)
    ] = None
    density: Annotated[
        float | None, Key("A share of all pairs, in place of `graph.edges_per_node`", ge=0, le=1)
    ] = None


def _folder(meaning: str) -> Key:
    return Key(meaning, verbatim=True, wanted="a folder")


@dataclass(frozen=True)
class SweepSpec:
    repeats: Annotated[int, Key("Fresh processes for each case; engines take turns", ge=1)] = 1
    redo: Annotated[bool, Key("Measure the cases in `out` again, and replace their rows")] = False
    also_on_gpu: Annotated[
        list[str],
        Key(
            "Engines that also run on CUDA, if there is a GPU and you gave no `device`",
            wanted="a list of engines, such as [torch]",
        ),
    ] = field(default_factory=list)
    save_arrays: Annotated[bool, Key("Write each case's inputs into `out`")] = False
    save_model: Annotated[bool, Key("Write each case's trained model into `out`")] = False
    profile: Annotated[bool, Key("After the timed epochs, run one more under a profiler")] = False
    name: Annotated[
        str | None, Key("Leads the report's title; by default the preset's", verbatim=True)
    ] = None
    out: Annotated[
        Path | None, _folder("By default `runs/NAME-TIME`. Naming an existing folder resumes it")
    ] = None
    data_dir: Annotated[
        Path | None, _folder("For data sets; by default `GCNBENCH_DATA`, else the user's cache")
    ] = None
    cache_dir: Annotated[
        Path | None, _folder("For generated and parsed graphs; by default the user's cache")
    ] = None
    cache_size: Annotated[
        int, Key("Beyond it, the graphs that were least recently used go", ge=0, size=True)
    ] = 8 * 2**30


@dataclass(frozen=True)
class SweepLimits:
    skip_larger: Annotated[
        bool, Key("Skip a case that cannot fit, or is larger than one that ran out of memory")
    ] = True


@dataclass(frozen=True)
class ReportSpec:
    baseline: Annotated[
        str | None,
        Key("What speed-ups refer to; by default `torch_tuned`, else `torch`", wanted="an engine"),
    ] = None
    paper: Annotated[bool, Key("Draw the paper's times beside those for 2 edges per node")] = False


@dataclass(frozen=True)
class TrackingSpec:
    enabled: Annotated[bool, Key("Log the results to MLflow")] = True
    uri: Annotated[
        str | None,
        Key("By default `MLFLOW_TRACKING_URI`, else `sqlite:///mlflow.db`", verbatim=True),
    ] = None
    experiment: Annotated[
        str | None,
        Key(
            "By default `MLFLOW_EXPERIMENT_NAME` or `MLFLOW_EXPERIMENT_ID`, else `gcnbench`",
            verbatim=True,
            pattern=r"\S",
            wanted="a name",
        ),
    ] = None


CASE_KEYS = {
    **keys_of(GraphSize, "graph."),
    **keys_of(GraphSpec, "graph."),
    **keys_of(ModelSpec, "model."),
    **keys_of(EngineSpec, "engine."),
    **keys_of(TrainSpec, "train."),
    **keys_of(Case),
    **keys_of(Limits, "limits."),
}
SWEEP_KEYS = {
    **keys_of(SweepLimits, "limits."),
    **keys_of(SweepSpec),
    **keys_of(ReportSpec, "report."),
    **keys_of(TrackingSpec, "tracking."),
}
KEYS = CASE_KEYS | SWEEP_KEYS


def defaults() -> dict[str, Any]:
    """The config that the chosen files and the overrides are laid over."""
    config: dict[str, Any] = {}
    for key, declaration in KEYS.items():
        section, _, name = key.rpartition(".")
        place = config.setdefault(section, {}) if section else config
        place[name] = declaration.written_default
    return config


def bundled_choices(group: str) -> list[str]:
    return sorted(file.stem for file in (CONF / group).glob("*.yaml"))


def bundled_file(group: str, choice: str) -> dict[str, Any]:
    """As it is written, with the files that it takes in as `/GROUP@KEY`. Empty if there is none."""
    return copy.deepcopy(_read_bundled(group, choice))


@functools.cache
def _read_bundled(group: str, choice: str) -> dict[str, Any]:
    if choice not in bundled_choices(group):
        return {}
    written = yaml.safe_load((CONF / group / f"{choice}.yaml").read_text())
    listed = (item for item in written.get("defaults", ()) if isinstance(item, dict))
    for entry, name in (pair for item in listed for pair in item.items() if "@" in pair[0]):
        folder, _, key = entry.lstrip("/").partition("@")
        place = functools.reduce(
            lambda node, part: node.setdefault(part, {}), key.split("."), written
        )
        place |= _read_bundled(folder, name) | place
    return written


def usual_choices() -> dict[str, str]:
    listed = yaml.safe_load((CONF / "config.yaml").read_text())["defaults"]
    return {
        group: name for item in listed if isinstance(item, dict) for group, name in item.items()
    }


def is_bundled(target: Any) -> bool:
    return str(target).startswith("gcnbench.")


def bundled_target(group: str, section: dict[str, Any]) -> Any:
    """None for a user's code and for an engine, which only the worker imports."""
    known = group != "engine" and is_bundled(section.get("target"))
    return _load(f"{group}.target", section["target"]) if known else None


def own_keys(group: str, section: dict[str, Any]) -> dict[str, Declaration]:
    """The keys that only this graph, model or engine has, by their last word."""
    owners = [bundled_target(group, section)]
    if is_bundled(section.get(DECLARED_BY)):
        owners.insert(0, _load(f"{group}.{DECLARED_BY}", section[DECLARED_BY]))
    found = {name: key for owner in owners if owner for name, key in keys_of(owner).items()}
    return {name: key for name, key in found.items() if f"{group}.{name}" not in KEYS}


def _load(key: str, target: str) -> Any:
    try:
        return load_target(target)
    except (ImportError, AttributeError) as error:
        raise UsageError(f"{key}={target}: cannot be imported ({one_line(error)})") from error
