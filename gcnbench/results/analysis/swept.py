"""The values that a sweep went through, with the defaults that no config stores."""

from collections.abc import Iterable, Sequence
from typing import Any

from gcnbench.results.analysis.points import Point
from gcnbench.results.analysis.subset import DEFAULTS
from gcnbench.results.record import flatten

Settings = dict[str, Any]


def with_defaults(configs: Sequence[Settings], settings: Sequence[Settings]) -> list[Settings]:
    """Each config's varying settings, and the ones that it left out."""
    flat = list(map(flatten, configs))

    def owner(config: Settings, key: str) -> Any:
        """An option of one engine, model or graph is no setting of the others."""
        group, dot, _ = key.partition(".")
        return config.get(f"{group}.name") if dot else None

    owners: dict[str, set[Any]] = {}
    for config, varying in zip(flat, settings, strict=True):
        for key in varying:
            owners.setdefault(key, set()).add(owner(config, key))
    return [
        {
            key: varying[key] if key in varying else config.get(key, DEFAULTS.get(key, "default"))
            for key, names in owners.items()
            if owner(config, key) in names
        }
        for config, varying in zip(flat, settings, strict=True)
    ]


def whole_settings(points: Sequence[Point]) -> list[Settings]:
    return with_defaults([point.first.config for point in points], [p.settings for p in points])


def values_by_key(settings: Iterable[Settings]) -> dict[str, list[Any]]:
    """Each value once, in the order met."""
    found: dict[str, dict[str, Any]] = {}
    for own in settings:
        for key, value in own.items():
            found.setdefault(key, {})[repr(value)] = value
    return {key: list(values.values()) for key, values in found.items()}
