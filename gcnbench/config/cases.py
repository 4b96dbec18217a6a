"""Validate one config and turn it into a case."""

import math
import re
import shutil
from dataclasses import fields
from typing import Any

from gcnbench.case import (
    MAX_NODES,
    Case,
    EngineSpec,
    GraphSpec,
    Limits,
    ModelSpec,
    TrainSpec,
    pairs,
)
from gcnbench.config.values import Values
from gcnbench.errors import UsageError
from gcnbench.harness.machine import gpu_count
from gcnbench.harness.plan import EdgeRule, Planned
from gcnbench.result import flatten

MAX_THREADS, MAX_LAYERS = 4096, 1000


def plan_case(config: dict[str, Any], cores: int) -> Planned:
    values = Values(config)
    for key, value in flatten(config).items():
        if isinstance(value, float) and not math.isfinite(value):  # results are strict JSON
            raise UsageError(f"{key}={value}: give a finite number, or put text in quotes")
    if values["threads"] in ("auto", None):
        values.set("threads", cores)
    engine, rule = _engine(values), _edge_rule(values)
    case = Case(
        graph=_graph(values, rule),
        model=_model(values),
        engine=engine,
        train=_train(values),
        limits=Limits(
            values.limit("limits.memory"),
            values.limit("limits.gpu_memory"),
            values.positive("limits.seconds"),
        ),
        device=_device(values, engine.python),
        threads=values.whole("threads", 1, MAX_THREADS),
        seed=values.whole("seed", 0, 2**63 - 1),
    )
    return Planned(case, config, rule)


def _target(values: Values, group: str) -> str:
    if not re.fullmatch(r"[\w.]+:\w+", str(values[f"{group}.target"])):
        values.refuse(f"{group}.target", f"the {group}'s YAML file needs `target: module:Object`")
    return values[f"{group}.target"]


def _options(section: dict[str, Any], spec: Any, *others: str) -> dict[str, Any]:
    """The keys that a user's own YAML file adds; they are passed on to its target."""
    own = {item.name for item in fields(spec)} | set(others)
    return {key: value for key, value in section.items() if key not in own}


def _edge_rule(values: Values) -> EdgeRule:
    if values["graph.edges"] is not None:
        if values["graph.density"] is not None:
            values.refuse("graph.density", "graph.edges is set too; give one of them")
        return EdgeRule("graph.edges", values.whole("graph.edges", 0, 2**63))
    if values[key := "graph.density"] is not None:
        return EdgeRule(key, values.number(key, "a share from 0 to 1", lambda x: 0 <= x <= 1))
    key = "graph.edges_per_node"
    return EdgeRule(key, values.number(key, "a number, 0 or more", lambda x: 0 <= x < 1e18))


def _graph(values: Values, rule: EdgeRule) -> GraphSpec:
    nodes = values.whole("graph.nodes", 1, MAX_NODES)
    edges = rule.edges(nodes)
    if edges > pairs(nodes):
        values.refuse(
            rule.key,
            f"that is {edges:,} edges, and {nodes:,} nodes have only {pairs(nodes):,} pairs; "
            "lower it or raise graph.nodes",
        )
    values.set("graph.edges_per_node", edges / nodes)
    graph = GraphSpec(
        name=values["graph.name"],
        target=_target(values, "graph"),
        nodes=nodes,
        edges=values.set("graph.edges", edges),
        features=values.whole("graph.features", 0),
        feature_density=values.share("graph.feature_density"),
        classes=values.whole("graph.classes", 2, 2**24),
        labels=values.choice("graph.labels", "constant", "random"),
        train_share=values.share("graph.train_share"),
        weighted=values.flag("graph.weighted"),
        options=_options(values["graph"], GraphSpec, "edges_per_node", "density"),
    )
    if graph.feature_density < 1 and not graph.features:
        values.refuse("graph.feature_density", "identity features have none; set graph.features")
    return graph


def _model(values: Values) -> ModelSpec:
    return ModelSpec(
        name=values["model.name"],
        target=_target(values, "model"),
        hidden=values.whole("model.hidden", 1),
        layers=values.whole("model.layers", 1, MAX_LAYERS),
        dropout=values.number("model.dropout", "a share from 0, below 1", lambda x: 0 <= x < 1),
    )


def _engine(values: Values) -> EngineSpec:
    python = values["engine.python"] or None
    if python is not None and not shutil.which(str(python)):
        values.refuse("engine.python", "no such program; give the path of a Python interpreter")
    return EngineSpec(
        name=values["engine.name"],
        target=_target(values, "engine"),
        python=python,
        install=values["engine.install"],
        env={name: str(value) for name, value in (values["engine.env"] or {}).items()},
        options=_options(values["engine"], EngineSpec),
    )


def _train(values: Values) -> TrainSpec:
    return TrainSpec(
        epochs=values.whole("train.epochs", 1),
        warmup=values.whole("train.warmup", 0),
        seconds=None if values["train.seconds"] is None else values.positive("train.seconds"),
        lr=values.positive("train.lr"),
        weight_decay=values.number("train.weight_decay", "a number, 0 or more", lambda x: x >= 0),
        parts=values.flag("train.parts"),
    )


def _device(values: Values, python: str | None) -> str:
    match = re.fullmatch(r"cpu|(cuda)(?::(\d+))?", str(values["device"]))
    if not match:
        values.refuse("device", "give cpu, cuda or cuda:N")
    if match[1] and int(match[2] or 0) >= (count := gpu_count(python)):
        found = f"torch finds only {count} GPU(s)" if count else "torch finds no GPU here"
        values.refuse("device", f"{found}; use device=cpu, or check the driver and torch's build")
    return values["device"]
