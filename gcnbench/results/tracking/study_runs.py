"""What a study looks like as an MLflow run."""

import re
from typing import Any

from mlflow.entities import Metric, Param

from gcnbench.result import flatten
from gcnbench.results.tracking.runs import as_params, as_tags, millis, valid_keys

NAME_LENGTH = 200


def tags(study: dict[str, Any]) -> dict[str, str]:
    values = {"study": study["study"], "study_id": study["id"], "finished": study["finished"]}
    values |= {"status": "ok", **flatten(study["machine"], "machine.")}
    return as_tags(values)


def params(study: dict[str, Any]) -> list[Param]:
    """A key that differs between the study's cases lists its values."""
    values: dict[str, dict[str, None]] = {}
    for config in study["configs"]:
        names = {group: config[group]["name"] for group in ("graph", "model", "engine")}
        for key, value in (flatten(config) | names).items():
            values.setdefault(key, {})[str(value)] = None
    return as_params({key: ",".join(own) for key, own in values.items()})


def metrics(study: dict[str, Any]) -> list[Metric]:
    when, found = millis(study["finished"]), []
    for row in study["rows"]:
        words = (re.findall(r"\w+(?:\.\d+)?", row[part]) for part in ("table", "graph", "name"))
        name = "/".join("_".join(own) for own in words if own)[:NAME_LENGTH]
        found += [Metric(key, x, when, 0) for key, x in valid_keys({name: row["mean"]}).items()]
    return found
