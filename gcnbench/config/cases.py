"""Validate one config and turn it into a case."""

import math
import re
import shutil
from dataclasses import asdict, replace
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
from gcnbench.config.options import own_options
from gcnbench.config.sources import Sources
from gcnbench.config.values import Values
from gcnbench.errors import UsageError
from gcnbench.models.gcn import PLAIN_GCN
from gcnbench.result import flatten
from gcnbench.runner.machine import gpu_count
from gcnbench.runner.plan import EdgeRule, Planned

MAX_THREADS, MAX_LAYERS = 4096, 1000


def plan_case(
    config: dict[str, Any], cores: int, sources: Sources, remote: bool = False
) -> Planned:
    """A `remote` case runs on another machine, which looks for its GPU itself."""
    values = Values(config)
    for key, value in flatten(config).items():
        if isinstance(value, float) and not math.isfinite(value):  # results are strict JSON
            raise UsageError(f"{key}={value}: give a finite number, or put text in quotes")
    if values["threads"] in ("auto", None):
        values.set("threads", cores)
    generated = values["graph.generated"] is not False
    model = _model(values)
    engine = _engine(values, model)
    rule = _edge_rule(values) if generated else EdgeRule("graph.edges", 0)
    case = Case(
        graph=_graph(values, rule, generated),
        model=model,
        engine=engine,
        train=_train(values),
        limits=Limits(
            values.limit("limits.memory"),
            values.limit("limits.gpu_memory"),
            values.positive("limits.seconds"),
        ),
        device=_device(values, engine.python, remote),
        threads=values.whole("threads", 1, MAX_THREADS),
        seed=values.whole("seed", 0, 2**63 - 1),
    )
    if not generated:
        case = replace(case, graph=sources.resolve(case.graph, values))
    return Planned(case, config, rule)


def _target(values: Values, group: str) -> str:
    if not re.fullmatch(r"[\w.]+:\w+", str(values[f"{group}.target"])):
        values.refuse(f"{group}.target", f"the {group}'s YAML file needs `target: module:Object`")
    return values[f"{group}.target"]


def _edge_rule(values: Values) -> EdgeRule:
    if values["graph.edges"] is not None:
        if values["graph.density"] is not None:
            values.refuse("graph.density", "graph.edges is set too; give one of them")
        return EdgeRule("graph.edges", values.whole("graph.edges", 0, 2**63))
    if values[key := "graph.density"] is not None:
        return EdgeRule(key, values.number(key, "a share from 0 to 1", lambda x: 0 <= x <= 1))
    key = "graph.edges_per_node"
    return EdgeRule(key, values.number(key, "a number, 0 or more", lambda x: 0 <= x < 1e18))


def _graph(values: Values, rule: EdgeRule, generated: bool) -> GraphSpec:
    nodes = values.whole("graph.nodes", 1, MAX_NODES)
    edges = rule.edges(nodes)
    if edges > pairs(nodes):
        values.refuse(
            rule.key,
            f"that is {edges:,} edges, and {nodes:,} nodes have only {pairs(nodes):,} pairs; "
            "lower it or raise graph.nodes",
        )
    values.set("graph.edges_per_node", edges / nodes)
    if "path" in values["graph"] and not generated:
        values.set("graph.path", str(values.path("graph.path", "a graph file")))
    per_class = values["graph.labels_per_class"]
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
        labels_per_class=None if per_class is None else values.whole("graph.labels_per_class", 1),
        normalise_features=values.flag("graph.normalise_features"),
        generated=generated,
        takes=values["graph.takes"] or [],
        options=own_options(values, "graph", GraphSpec, "edges_per_node", "density"),
    )
    if graph.feature_density < 1 and not graph.features:
        values.refuse("graph.feature_density", "identity features have none; set graph.features")
    return graph


def _model(values: Values) -> ModelSpec:
    target, options = _target(values, "model"), own_options(values, "model", ModelSpec)
    if target == ModelSpec.target:  # so that a new option changes no stored case's id
        plain = asdict(PLAIN_GCN)
        options = {name: value for name, value in options.items() if value != plain.get(name)}
        if values["model.learn_self_loop"] and not values["model.self_loop"]:
            values.refuse("model.self_loop", "a learnt weight has to start above 0")
    return ModelSpec(
        name=values["model.name"],
        target=target,
        options=options,
        hidden=values.whole("model.hidden", 1),
        layers=values.whole("model.layers", 1, MAX_LAYERS),
        dropout=values.number("model.dropout", "a share from 0, below 1", lambda x: 0 <= x < 1),
    )


def _engine(values: Values, model: ModelSpec) -> EngineSpec:
    python = values["engine.python"] or None
    if python is not None and not shutil.which(str(python)):
        values.refuse("engine.python", "no such program; give the path of a Python interpreter")
    target, install = _target(values, "engine"), values["engine.install"]
    if values["device"] != "cpu" and values["engine.cuda_target"]:
        target, install = values["engine.cuda_target"], values["engine.cuda_install"]
    env = values["engine.env"] or {}
    if model.target != ModelSpec.target or model.options:
        env = {**(values["engine.torch_env"] or {}), **env}
    options = own_options(values, "engine", EngineSpec, "cuda_target", "cuda_install", "torch_env")
    distributed = values["engine.name"] == "distributed" or ".engines.distributed" in target
    return EngineSpec(
        name=values["engine.name"],
        target=target,
        python=python,
        install=install,
        env={name: str(value) for name, value in env.items()},
        options=options,
        ranks=options.get("workers", 1) if distributed else None,
    )


def _train(values: Values) -> TrainSpec:
    return TrainSpec(
        epochs=values.whole("train.epochs", 1),
        warmup=values.whole("train.warmup", 0),
        seconds=None if values["train.seconds"] is None else values.positive("train.seconds"),
        lr=values.positive("train.lr"),
        weight_decay=values.number("train.weight_decay", "a number, 0 or more", lambda x: x >= 0),
        parts=values.flag("train.parts"),
        decay_layers=values.choice("train.decay_layers", "all", "first"),
        validate=values.flag("train.validate"),
        stop=None
        if values["train.stop"] is None
        else values.choice("train.stop", "window", "patience"),
        patience=values.whole("train.patience", 1),
    )


def _device(values: Values, python: str | None, remote: bool) -> str:
    match = re.fullmatch(r"cpu|(cuda)(?::(\d+))?", str(values["device"]))
    if not match:
        values.refuse("device", "give cpu, cuda or cuda:N")
    if match[1] and not remote and int(match[2] or 0) >= (count := gpu_count(python)):
        found = f"torch finds only {count} GPU(s)" if count else "torch finds no GPU here"
        values.refuse("device", f"{found}; use device=cpu, or check the driver and torch's build")
    return values["device"]
