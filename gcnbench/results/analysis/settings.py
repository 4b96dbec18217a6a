"""The settings that define a case, and those that tell it from other cases."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from gcnbench.results.analysis.software import SHOWN_DIGITS
from gcnbench.results.record import SIZE_KEYS, Result, flatten, is_sweep_wide
from gcnbench.training.settings import GraphSpec

_SHOWN_APART = {
    *SIZE_KEYS,
    "device",
    "engine.name",
    "engine.install",
    "graph.target",
    "graph.content",
    "model.target",
}
# Unless at their defaults, which no config stores.
_ALWAYS_SHOWN = "mode", "precision", "engine.compile"
TIME_LIMIT = "limits.seconds"  # it decides whether a case finishes, but changes no measurement
# The other graph keys of a graph that is read say only where it came from, and how to parse it.
_APPLIED_TO_A_SOURCE = {f"graph.{item.name}" for item in fields(GraphSpec)} - {"graph.name"}


def case_settings(config: dict[str, Any]) -> dict[str, Any]:
    """The keys that define a case, other than its size, engine and device."""
    flat = flatten(config)
    return {k: v for k, v in flat.items() if k not in _SHOWN_APART and not is_sweep_wide(k)}


def measured_settings(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in case_settings(config).items() if key != TIME_LIMIT}


def workload_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Those that are not one engine's own."""
    return {key: value for key, value in settings.items() if not key.startswith("engine.")}


def graph_content(result: Result) -> str | None:
    """The digest of a graph that was read, not generated."""
    return result.config.get("graph", {}).get("content")


def _names_the_source(key: str) -> bool:
    return key.startswith("graph.") and key not in _APPLIED_TO_A_SOURCE


def definition(result: Result) -> dict[str, Any]:
    """What was measured. A graph that was read is known by its content, whatever its path."""
    settings = measured_settings(result.config)
    if content := graph_content(result):
        settings = {key: v for key, v in settings.items() if not _names_the_source(key)}
    names = "engine", "model", "device", "threads", "seed", "nodes", "edges"
    own = {name: getattr(result, name) for name in names}
    return {**own, **settings, "graph": content or result.graph}


def hashable(settings: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted((key, repr(value)) for key, value in settings.items()))


def varying_settings(cases: Sequence[tuple[str, dict[str, Any]]]) -> list[dict[str, Any]]:
    """For each (engine, config), the settings that are not the same everywhere.

    A config lacks most keys that are at their defaults, so lacking a key is a value of its own.
    """
    settings = [case_settings(config) for _, config in cases]
    seen: dict[tuple[Any, ...], set[str]] = defaultdict(set)

    def scope(engine: str, values: dict[str, Any], key: str) -> tuple[Any, ...]:
        """What an engine, graph, shape, model or recipe brings along is said by its name."""
        group, _, name = key.partition(".")
        if group == "engine":
            return key, engine
        choice = None if name == "name" else values.get(f"{group}.name")
        if values.get("recipe") and group in ("model", "train"):
            return key, choice, values["recipe"], values.get("graph.name")
        return key, choice, values.get("shape") if group == "graph" else None

    keys = {key for values in settings for key in values}
    for (engine, _), values in zip(cases, settings, strict=True):
        for key in keys:
            seen[scope(engine, values, key)].add(repr(values.get(key)))
    return [
        {
            key.removesuffix(".name"): value
            for key, value in values.items()
            if key in _ALWAYS_SHOWN or len(seen[scope(engine, values, key)]) > 1
        }
        for (engine, _), values in zip(cases, settings, strict=True)
    ]


def distinguishing_settings(cases: list[Result]) -> list[dict[str, Any]]:
    """As `varying_settings`, but a graph that was read has one name, which no other graph has."""
    sources: dict[str, dict[str, Any]] = {}
    configs = []
    for case in cases:
        config = measured_settings(case.config)
        if content := graph_content(case):
            source = {key: config.pop(key) for key in list(config) if _names_the_source(key)}
            config = sources.setdefault(content, source) | config
        configs.append((case.engine, config))
    found = varying_settings(configs)
    names = [
        (c.nodes, c.edges, hashable(workload_settings(own)))
        for c, own in zip(cases, found, strict=True)
    ]
    contents = defaultdict(set)
    for case, name in zip(cases, names, strict=True):
        contents[name].add(graph_content(case))
    for case, name, own in zip(cases, names, found, strict=True):
        if len(contents[name]) > 1 and (content := graph_content(case)):
            own["graph.content"] = content[:SHOWN_DIGITS]
    return found
