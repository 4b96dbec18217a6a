"""Which case this is: the id of one that is planned, and what makes stored ones alike.

Neither depends on which of our modules a class lives in, so code can move. A change of code shows
in `Result.code` instead. Standard library only, since the worker needs ids.
"""

import hashlib
import json
import re
from collections.abc import Hashable
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from gcnbench.results.record import SIZE_KEYS, Result, flatten, is_sweep_wide
from gcnbench.training.settings import GraphSpec

Settings = dict[str, Any]

# A result's config holds these even at their defaults. Any other key is left out at its default, so
# that adding a key leaves new rows equal to old ones. Nothing is ever added here.
_ALWAYS_STORED = {
    "": "device threads seed",
    "graph": "nodes edges_per_node edges density weighted features feature_density classes labels "
    "train_share labels_per_class normalise_features exponent rewire mixing noise url separator "
    "header columns skip_lines comments names decimal bipartite member max_expanded max_isolated",
    "model": "hidden layers dropout activation self_loop learn_self_loop residual drop_edge "
    "inner_dropout order epsilon heads head_dropout batch_size inductive fanout samples",
    "engine": "python install env workers",
    "train": "epochs warmup seconds lr weight_decay decay_layers validate stop patience parts",
    "limits": "memory gpu_memory seconds",
}
# The fields of a case's specs that change no measurement, or follow from others.
_NOT_IN_ID = "hidden", "graph.encoding", "model.working_dir", "engine.install", "engine.ranks"
_SHOWN_APART = {
    *SIZE_KEYS,
    "device",
    "engine.name",
    "graph.target",
    "graph.content",
    "model.target",
}
_TIME_LIMIT = "limits.seconds"  # it decides whether a case finishes, but changes no measurement
# The other graph keys of a graph that is read say only where it came from, and how to parse it.
_APPLIED_TO_A_SOURCE = {f"graph.{item.name}" for item in fields(GraphSpec)} - {"graph.name"}
# How a case is measured, or with which installation: changing these is what a comparison is for.
_INCIDENTAL = re.compile(
    r"engine\.(python|target|(\w+_)?env\..+)|limits\..+|train\.(epochs|warmup|seconds|parts)"
)
_TARGET = re.compile(r"[\w.]+:\w+")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def hashable(settings: Settings) -> tuple[tuple[str, str], ...]:
    return tuple(sorted((key, repr(value)) for key, value in settings.items()))


def without_module(target: Any) -> Any:
    """`gcnbench.models.gcn:GCN` becomes `gcnbench:GCN`. A user's target stays whole."""
    is_ours = isinstance(target, str) and target.startswith("gcnbench.") and ":" in target
    return f"gcnbench:{target.partition(':')[2]}" if is_ours else target


def case_definition(case: Any) -> Settings:
    """What a `Case`'s id hashes: the fields that are not at their defaults, and of the engine's
    environment only what differs from its bundled file."""
    found = _changed_fields(case)
    engine = found["engine"]
    env, usual = engine.get("env", {}), engine.pop("usual_env", {})
    engine["env"] = {k: env.get(k) for k in env | usual if env.get(k) != usual.get(k)}
    return found


def _changed_fields(spec: Any, prefix: str = "") -> Settings:
    found = {}
    for item in fields(spec):
        name, value = item.name, getattr(spec, item.name)
        default = item.default if item.default_factory is MISSING else item.default_factory()
        if is_dataclass(value):
            found[name] = _changed_fields(value, f"{name}.")
        elif value != default and prefix + name not in _NOT_IN_ID:
            found[name] = without_module(value) if name == "target" else value
    return found


def is_always_stored(group: str, name: str, section: Settings) -> bool:
    """Whether a key stays in its section of a result's config at its default."""
    is_gats_bias = name == "bias" and "heads" in section  # the other models got that key later
    return is_gats_bias or name in _ALWAYS_STORED[group].split()


def _case_keys(config: Settings) -> Settings:
    """An `install` is only ever shown. A variant's keys are spelled as in `engine.cuda_target`."""
    return {
        key: without_module(value) if key.endswith("target") else value
        for key, value in flatten(config).items()
        if not (is_sweep_wide(key) or _is_install(key, value))
    }


def _is_install(key: str, value: Any) -> bool:
    of_a_variant = key.startswith("engine.") and key.endswith("_install") and isinstance(value, str)
    return of_a_variant or key == "engine.install"


def stored_case(config: Settings) -> Hashable:
    """Equal for the configs of one case, also where two releases gave it different ids."""
    return hashable(_case_keys(config))


def case_settings(config: Settings) -> Settings:
    """The keys that define a case, other than its size, engine and device."""
    return {key: value for key, value in _case_keys(config).items() if key not in _SHOWN_APART}


def measured_settings(config: Settings) -> Settings:
    return {key: value for key, value in case_settings(config).items() if key != _TIME_LIMIT}


def graph_content(result: Result) -> str | None:
    """The digest of a graph that was read, not generated."""
    return result.config.get("graph", {}).get("content")


def names_the_source(key: str) -> bool:
    return key.startswith("graph.") and key not in _APPLIED_TO_A_SOURCE


def definition(result: Result) -> Settings:
    """What was measured. A graph that was read is known by its content, whatever its path."""
    settings = measured_settings(result.config)
    if content := graph_content(result):
        settings = {key: v for key, v in settings.items() if not names_the_source(key)}
    names = "engine", "model", "device", "threads", "seed", "nodes", "edges"
    own = {name: getattr(result, name) for name in names}
    return {**own, **settings, "graph": content or result.graph}


def measured_case(result: Result) -> Hashable:
    """Equal for the rows that a report takes for one case."""
    if not result.config:
        return result.case_id
    graph, model = (result.config.get(group, {}).get("target") for group in ("graph", "model"))
    targets = graph_content(result) or without_module(graph), without_module(model)
    return hashable(definition(result)), *targets


def essentials(result: Result) -> Hashable:
    """Equal for the rows that `compare` may pair."""

    def is_incidental(key: str, value: Any) -> bool:
        of_a_variant = re.fullmatch(r"engine\.\w+_target", key) and _TARGET.fullmatch(str(value))
        return bool(of_a_variant or _INCIDENTAL.fullmatch(key))

    return hashable({k: v for k, v in definition(result).items() if not is_incidental(k, v)})
