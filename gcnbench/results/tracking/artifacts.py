"""Reaching the files of a run."""

from urllib.parse import unquote, urlsplit

from mlflow import MlflowClient
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.uri import add_databricks_profile_info_to_artifact_uri

from gcnbench.results.tracking.places import artifact_folder
from gcnbench.results.uris import is_server, sqlite_file


def artifacts_of(client: MlflowClient, run_id: str) -> ArtifactRepository:
    """An experiment that was made in a UI keeps its files with the server, which MLflow's client
    cannot reach from a database's URI. They go where that server looks for them."""
    store, place = client.tracking_uri, client.get_run(run_id).info.artifact_uri
    parts = urlsplit(place)
    if parts.scheme == "mlflow-artifacts" and not parts.netloc and not is_server(store):
        place = (artifact_folder(sqlite_file(store)) / unquote(parts.path).lstrip("/")).as_uri()
    place = add_databricks_profile_info_to_artifact_uri(place, store)
    return get_artifact_repository(place, tracking_uri=store)
