"""Validate the keys that only one graph, model or engine has."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from gcnbench.config.values import Values

MAX_ORDER, MAX_WORKERS = 100, 4096


def _number(wanted: str, fits: Callable[[float], bool]) -> Callable[[Values, str], Any]:
    return lambda values, key: values.number(key, wanted, fits)


_share = _number("a share from 0 to 1", lambda x: 0 <= x <= 1)
_RULES: dict[str, Callable[[Values, str], Any]] = {
    "engine.workers": lambda values, key: values.whole(key, 1, MAX_WORKERS),
    "graph.exponent": _number("a number above 2", lambda x: x > 2),
    "graph.rewire": _share,
    "graph.mixing": _share,
    "graph.noise": _number("a number from 0 to 1e6", lambda x: 0 <= x <= 1e6),
    "graph.url": lambda values, key: values.text(key, "the address of a folder"),
    "model.activation": lambda values, key: values.choice(key, "relu", "tanh", "none"),
    "model.self_loop": _number("0, or 1e-6 to 1e6", lambda x: x == 0 or 1e-6 <= x <= 1e6),
    "model.drop_edge": _number("a share from 0, below 1", lambda x: 0 <= x < 1),
    "model.epsilon": _number("a number from -1 to 1e6", lambda x: -1 <= x <= 1e6),
    "model.order": lambda values, key: values.whole(key, 1, MAX_ORDER),
    "model.learn_self_loop": Values.flag,
    "model.residual": Values.flag,
    "model.inner_dropout": Values.flag,
    "model.head_dropout": Values.flag,
    "model.bias": Values.flag,
    "model.inductive": Values.flag,
    "model.heads": Values.count,
    "model.batch_size": Values.count,
    "model.fanout": Values.count,
    "model.samples": Values.count,
}


def own_options(values: Values, group: str, spec: Any, *others: str) -> dict[str, Any]:
    """The keys that the chosen YAML file adds; they are passed on to its target."""
    common = {item.name for item in fields(spec)} | set(others)
    names = [name for name in values[group] if name not in common]
    if values[f"{group}.target"].startswith("gcnbench."):  # a user's key may share a name
        for key in (f"{group}.{name}" for name in names):
            if key in _RULES:
                _RULES[key](values, key)
    return {name: values[group][name] for name in names}
