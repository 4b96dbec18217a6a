"""`fit`'s keywords as settings. Their defaults, bounds and recipes are the harness's own."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import yaml

from gcnbench.base.errors import UsageError
from gcnbench.base.keys import Declaration, keys_of
from gcnbench.base.resources import usable_cores
from gcnbench.fitting.architecture import MODELS
from gcnbench.graphs.readers.options import Options
from gcnbench.harness.case import Case
from gcnbench.harness.config.schema import CONF, bundled_choices, suggestion, usual_choices
from gcnbench.harness.config.validation import validated
from gcnbench.training.settings import GraphSpec, ModelSpec, TrainSpec

_GRAPH_KEYS = "weighted", "normalise_features", "train_share", "labels_per_class"
_CASE_KEYS = "seed", "threads", "precision"
_PICK = r"\$\{gcnbench\.pick:.*,([^,{}]+)\}"  # by a data set's name, with the value for all others


@dataclass(frozen=True)
class FitSettings:
    graph: GraphSpec  # without sizes, until the data is read
    model: ModelSpec
    train: TrainSpec
    seed: int
    threads: int
    precision: str
    reading: dict[str, Any]  # the keys of `graph=file`
    device: str = "cpu"
    inference: bool = False


def read_keywords(
    model: Any, recipe: Any, given: dict[str, Any], others: Iterable[str] = ()
) -> FitSettings:
    """`others` are the function's own parameters, which a misspelt keyword may have meant."""
    recipe_model, values = (None, {}) if recipe is None else _recipe(recipe)
    name = (recipe_model or usual_choices()["model"]) if model is None else model
    require_choice("model", name, MODELS)
    kind: Any = MODELS[name]
    sections = [
        {key: keys_of(GraphSpec)[key] for key in _GRAPH_KEYS},
        {key: keys_of(ModelSpec)[key] for key in ("hidden", "layers", "dropout")},
        keys_of(kind),
        keys_of(TrainSpec),
        {key: keys_of(Case)[key] for key in _CASE_KEYS},
    ]
    known = [*(key for section in sections for key in section), *keys_of(Options)]
    # No epoch is timed, so none is set aside to warm up.
    values = {"warmup": 0} | values | given
    for key in values:
        if key not in known:
            origin = "" if key in given else f", which recipe={recipe} sets"
            hint = _owners(key) or suggestion(key, [*known, *others])
            raise UsageError(f"fit with model={name} has no keyword {key}{origin}.{hint}")
    if values.get("threads") in (None, "auto"):
        values["threads"] = usable_cores()
    graph, sizes, options, train, case = (read_values(section, values) for section in sections)
    if train["parts"]:
        raise UsageError("parts=true: fit times nothing; use gcnbench.run")
    kind(**options)  # for its rules that span several keys
    spec = ModelSpec(name, f"{kind.__module__}:{kind.__name__}", **sizes, options=options)
    reading = {key: given[key] for key in keys_of(Options) if key in given}
    reading["weighted"] = graph["weighted"]
    return FitSettings(GraphSpec(0, 0, **graph), spec, TrainSpec(**train), **case, reading=reading)


def read_values(keys: dict[str, Declaration], values: dict[str, Any]) -> dict[str, Any]:
    """A valid value for each key."""
    found = {name: values.get(name, declaration.default) for name, declaration in keys.items()}
    return {
        name: validated(name, value.item() if isinstance(value, np.generic) else value, keys[name])
        for name, value in found.items()
    }


def require_choice(key: str, value: Any, choices: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        shown = value if isinstance(value, str) else type(value).__name__
        raise UsageError(f"{key}={shown}: give one of {', '.join(choices)}")


def _owners(key: str) -> str:
    kinds: dict[str, Any] = MODELS
    names = [name for name, kind in kinds.items() if key in keys_of(kind)]
    return f" It belongs to model={' and '.join(names)}." if names else ""


def _recipe(name: Any) -> tuple[str | None, dict[str, Any]]:
    """The model that it chooses, if any, and its values by their keys' last words."""
    require_choice("recipe", name, bundled_choices("recipe"))
    text = (CONF / "recipe" / f"{name}.yaml").read_text("utf-8")
    sections = yaml.safe_load(re.sub(_PICK, r"\1", text))
    (choices,) = sections.pop("defaults", [{}])
    values = {key: value for section in sections.values() for key, value in section.items()}
    return choices.get("override /model"), values
