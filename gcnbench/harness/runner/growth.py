"""How much longer an epoch of `fused` takes on another graph, by its plan and this machine."""

import json
import re

from gcnbench.base.errors import UsageError
from gcnbench.harness.runner.forecasts import Question, ask, may_have_plan
from gcnbench.harness.runner.machine import describe_machine, present_code
from gcnbench.harness.runner.planning import make_plan
from gcnbench.results.analysis.cost_model import Range
from gcnbench.results.analysis.points import machine_name
from gcnbench.results.record import Result, flatten

SECONDS = 120
# Stored rows are data, so only these keys are taken from them, and only plain values.
_KEYS = re.compile(
    r"threads|precision|mode|limits\.disk|model\.(?!target|name)\w+"
    r"|graph\.(weighted|features|feature_density|classes|train_share|labels_per_class)"
)
_PLAIN = re.compile(r'"?[\w.+-]+"?')


def planned_growth(result: Result, nodes: int, edges: int, memory: int | None) -> Range | None:
    """As a factor on the result's epoch. None unless our kernels measured it here, in this code."""
    here = machine_name(result.machine) == machine_name(describe_machine())
    if not (here and result.code == present_code() and "Numba t" in (result.implementation or "")):
        return None
    config = flatten(result.config)
    keys = {key: json.dumps(value) for key, value in config.items() if _KEYS.fullmatch(key)}
    keys = {"model": str(config.get("model.name")), **keys, "engine": "fused"}
    if config.get("graph.name") != "random" or not all(map(_PLAIN.fullmatch, keys.values())):
        return None
    words = [f"{key}={value}" for key, value in keys.items()]
    sizes = (result.nodes, result.edges, result.device_limit_bytes), (nodes, edges, memory)
    try:
        plans = [make_plan([*words, f"graph.nodes={n}", f"graph.edges={e}"]) for n, e, _ in sizes]
    except UsageError:
        return None
    questions = [
        Question(plan.cases[0].case, limit or 2**62)
        for plan, (*_, limit) in zip(plans, sizes, strict=True)
    ]
    if not may_have_plan(questions[0].case):
        return None
    found = ask(questions, (), SECONDS, plans[0].settings.cache_dir).measurements.get("forecasts")
    if not (found and all(found)):
        return None
    measured, wanted = (own["seconds"] for own in found)
    return Range(*(seconds / measured[0] for seconds in wanted))
