"""The results that `--only KEY=A,B` keeps."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from gcnbench.base.errors import UsageError
from gcnbench.base.keys import keys_of
from gcnbench.base.units import parse_bytes, parse_count
from gcnbench.harness.case import Case
from gcnbench.models.model import Model
from gcnbench.results.record import Result, flatten
from gcnbench.training.settings import GraphSpec, TrainSpec

_FIELDS = (
    "engine",
    "model",
    "graph",
    "device",
    "threads",
    "seed",
    "status",
    "repeat",
    "nodes",
    "edges",
)
_SECTIONS = (Case, ""), (GraphSpec, "graph."), (Model, "model."), (TrainSpec, "train.")
# A stored config lacks most keys that are at their defaults.
DEFAULTS = {key: own.default for section in _SECTIONS for key, own in keys_of(*section).items()}
DEFAULTS |= {"engine.compile": False, "limits.disk": 0}


def subset(results: list[Result], conditions: Sequence[str]) -> list[Result]:
    rows = [(result, values_of(result)) for result in results]
    kept = rows
    for condition in conditions:
        key, _, listed = (part.strip() for part in condition.partition("="))
        if not (key and listed):
            raise UsageError(f"--only {condition}: give a key and values, as in engine=fused,torch")
        if not any(key in values for _, values in rows):
            raise UsageError(
                f"--only {condition}: no result has the key {key}; give a key of a case, or one "
                f"of {', '.join(_FIELDS)}"
            )
        wanted, present = (
            [text.strip() for text in listed.split(",")],
            [v.get(key) for _, v in rows],
        )
        for text in wanted:
            if not any(_matches(text, value) for value in present):
                choices = ", ".join(dict.fromkeys(map(written, present)))
                raise UsageError(f"--only {condition}: no result has {text}; they have {choices}")
        kept = [row for row in kept if any(_matches(text, row[1].get(key)) for text in wanted)]
    if conditions and not kept:
        raise UsageError(f"--only {' and '.join(conditions)}: no result has all of these")
    return [result for result, _ in kept]


def values_of(result: Result) -> dict[str, Any]:
    fields = {name: getattr(result, name) for name in _FIELDS}
    sizes = {"graph.nodes": result.nodes, "graph.edges": result.edges}
    density = dict.fromkeys(
        ("edges_per_node", "graph.edges_per_node"), float(f"{result.edges / result.nodes:.3g}")
    )
    stored = flatten(result.config) | {"engine.compile": result.compiled}
    return DEFAULTS | stored | fields | sizes | density


def written(value: Any) -> str:
    return "null" if value is None else str(value).lower() if type(value) is bool else str(value)


def _matches(text: str, value: Any) -> bool:
    if type(value) in (int, float):
        with suppress(ValueError):
            return float(text) == value
        return value in (parse_count(text), parse_bytes(text))
    return text.lower() == written(value).lower()
