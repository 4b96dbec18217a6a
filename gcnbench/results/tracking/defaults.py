"""Where runs go if no key says so."""

import os
from dataclasses import dataclass

from gcnbench.results.tracking.uris import redact

DEFAULT_URI, DEFAULT_EXPERIMENT = "sqlite:///mlflow.db", "gcnbench"


@dataclass(frozen=True)
class Tracking:
    uri: str
    experiment: str | None  # None if only its id is known
    experiment_id: str | None = None


def choose_tracking(
    uri: str | None = None, experiment: str | None = None, earlier: Tracking | None = None
) -> Tracking:
    """What is given comes first, then MLflow's variables, then what an earlier sweep used."""
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or (earlier and earlier.uri) or DEFAULT_URI
    if experiment:
        return Tracking(uri, experiment)
    name, number = (os.environ.get(f"MLFLOW_EXPERIMENT_{x}") or None for x in ("NAME", "ID"))
    if name or number:
        return Tracking(uri, name, number)
    if earlier and earlier.experiment:
        return Tracking(uri, earlier.experiment)
    if earlier and earlier.experiment_id and earlier.uri == redact(uri):  # ids differ by store
        return Tracking(uri, None, earlier.experiment_id)
    return Tracking(uri, DEFAULT_EXPERIMENT)
