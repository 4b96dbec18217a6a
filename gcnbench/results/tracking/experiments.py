"""Finding the experiment that runs go to, and creating it if need be."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException

from gcnbench.results.migrations import OLD_VIEW
from gcnbench.results.tracking import sqlite_store
from gcnbench.results.tracking.places import artifact_folder
from gcnbench.results.uris import Tracking, is_databricks, sqlite_file

OWN_ARTIFACTS = "gcnbench.artifacts_beside_store"
DATABRICKS_FOLDER = "/Shared/"


def open_experiment(
    client: MlflowClient, tracking: Tracking, create: bool, warn: Callable[[str], None]
) -> Experiment | None:
    """None if there is none, and none may be created."""
    file, name = sqlite_file(tracking.uri), tracking.experiment
    if name and is_databricks(tracking.uri) and not name.startswith("/"):
        name = DATABRICKS_FOLDER + name  # there, a name is a path in the workspace
    experiment = (
        _by_id(client, tracking.experiment_id, name)
        if tracking.experiment_id
        else _by_name(client, str(name), file, create, warn)
    )
    if experiment is None:
        return None
    location = experiment.artifact_location
    if file and OWN_ARTIFACTS in experiment.tags and location != artifact_folder(file).as_uri():
        sqlite_store.follow_move(file, experiment.experiment_id, location)
    if create and OLD_VIEW in experiment.tags:
        with suppress(MlflowException):  # one may be allowed to log, yet not to edit
            client.delete_experiment_tag(experiment.experiment_id, OLD_VIEW)
    return experiment


def _by_id(client: MlflowClient, experiment_id: str, name: str | None) -> Experiment:
    variable = f"MLFLOW_EXPERIMENT_ID={experiment_id}"
    try:
        experiment = client.get_experiment(experiment_id)
    except MlflowException as error:
        raise LookupError(f"{variable}: {error}") from error
    if name and name != experiment.name:
        raise LookupError(
            f"{variable} is {experiment.name!r}, but MLFLOW_EXPERIMENT_NAME is {name!r}; unset one"
        )
    if experiment.lifecycle_stage != "active":
        raise LookupError(f"{variable} was deleted; restore it, or give tracking.experiment=NAME")
    return experiment


def _by_name(
    client: MlflowClient, wanted: str, file: Path | None, create: bool, warn: Callable[[str], None]
) -> Experiment | None:
    # MLflow keeps a deleted experiment's name taken, and restoring it would undo the delete.
    for number in count(1):
        name = wanted if number == 1 else f"{wanted}-{number}"
        experiment = client.get_experiment_by_name(name)
        if experiment is None or experiment.lifecycle_stage == "active":
            break
    if experiment is None and create:
        experiment = _create(client, name, file)
    if experiment and name != wanted:
        warn(f"The experiment {wanted!r} was deleted; using {name!r}.")
    return experiment


def _create(client: MlflowClient, name: str, file: Path | None) -> Experiment:
    location = artifact_folder(file).as_uri() if file else None
    tags = {"mlflow.experimentKind": "custom_model_development"}
    tags |= {OWN_ARTIFACTS: "true"} if location else {}
    try:
        return client.get_experiment(client.create_experiment(name, location, tags))
    except MlflowException as error:
        raced = error.error_code == "RESOURCE_ALREADY_EXISTS"  # another sweep got there first
        if raced and (experiment := client.get_experiment_by_name(name)):
            return experiment
        raise
