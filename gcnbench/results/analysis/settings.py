"""The settings that tell a case from the others."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from gcnbench.results.analysis.software import SHOWN_DIGITS
from gcnbench.results.identity import (
    case_settings,
    graph_content,
    hashable,
    measured_settings,
    names_the_source,
)
from gcnbench.results.record import Result

# Unless at their defaults, which no config stores.
_ALWAYS_SHOWN = "mode", "precision", "engine.compile"


def workload_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Those that are not one engine's own."""
    return {key: value for key, value in settings.items() if not key.startswith("engine.")}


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
            source = {key: config.pop(key) for key in list(config) if names_the_source(key)}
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
