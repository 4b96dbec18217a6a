"""The child's side of tracking: the calls to MLflow. Every one can safely be made again."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run
from mlflow.exceptions import MlflowException

from gcnbench.harness.tracking import runs, sqlite_store, study_runs
from gcnbench.harness.tracking.uris import sqlite_file
from gcnbench.launch import Channel
from gcnbench.result import Result

METRICS_PER_CALL, PARAMS_PER_CALL = 1000, 100
OWN_ARTIFACTS = "gcnbench.artifacts_beside_store"


def serve(channel: Channel) -> None:
    try:
        request = channel.receive()
        channel.send(alive=True)
        service = Service(channel, **request)
        channel.send(value=None)
        while request := channel.receive():
            channel.send(value=getattr(service, request.pop("method"))(**request))
    except Exception as error:
        channel.send(error=f"{type(error).__name__}: {error}")


class Service:
    def __init__(self, channel: Channel, uri: str, experiment: str) -> None:
        self.channel, self.file = channel, sqlite_file(uri)
        if self.file:
            sqlite_store.prepare(self.file, lambda: channel.send(slow=True))
        channel.send(alive=True)
        self.client = MlflowClient(uri)
        self.experiment_id = self._open_experiment(experiment).experiment_id
        self._runs: dict[str, dict[tuple[str, int], Run]] = {}

    def _open_experiment(self, wanted: str) -> Experiment:
        # MLflow keeps a deleted experiment's name taken, and restoring it would undo the delete.
        for number in count(1):
            name = wanted if number == 1 else f"{wanted}-{number}"
            experiment = self.client.get_experiment_by_name(name) or self._create_experiment(name)
            if experiment.lifecycle_stage == "active":
                break
        if name != wanted:
            self.channel.send(warning=f"The experiment {wanted!r} was deleted; using {name!r}.")
        location = experiment.artifact_location
        ours = self.file if OWN_ARTIFACTS in experiment.tags else None
        if ours and location != sqlite_store.artifact_folder(ours):
            sqlite_store.follow_move(ours, experiment.experiment_id, location)
        key, view = runs.shared_view()
        if key not in experiment.tags:
            self.client.set_experiment_tag(experiment.experiment_id, key, view)
        return experiment

    def _create_experiment(self, name: str) -> Any:
        location = sqlite_store.artifact_folder(self.file) if self.file else None
        tags = {"mlflow.experimentKind": "custom_model_development"}
        try:
            self.client.create_experiment(
                name, location, tags | ({OWN_ARTIFACTS: "true"} if location else {})
            )
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another sweep got there first
                raise
        return self.client.get_experiment_by_name(name)

    def _search(self, sweep_id: str) -> Iterator[Run]:
        token, query = None, f"tags.sweep_id = '{sweep_id}'"
        while True:
            page = self.client.search_runs(
                [self.experiment_id], query, max_results=250, page_token=token
            )
            self.channel.send(alive=True)
            yield from page
            if not (token := page.token):
                return

    def _known(self, sweep_id: str) -> dict[tuple[str, int], Run]:
        if sweep_id not in self._runs:
            self._runs[sweep_id] = {
                (run.data.tags["case_id"], int(run.data.tags["repeat"])): run
                for run in self._search(sweep_id)
            }
        return self._runs[sweep_id]

    def log(self, results: list[dict[str, Any]]) -> int:
        return sum(self._log(Result.from_dict(data)) for data in results)

    def _log(self, result: Result) -> bool:
        known = self._known(result.sweep_id)
        run = known.get(result.key)
        if run and run.data.tags.get("finished", "") != result.finished:  # another try at the case
            if run.data.tags.get("finished", "") > result.finished:
                return False
            self.client.delete_run(run.info.run_id)
            run = None
        if run and run.info.status != "RUNNING":
            return False
        run = run or self.client.create_run(
            self.experiment_id, runs.start_millis(result), runs.tags(result), runs.run_name(result)
        )
        run_id = run.info.run_id
        self._log_values(run_id, runs.params(result), runs.metrics(result))
        self.client.set_terminated(run_id, runs.end_state(result), runs.end_millis(result))
        known[result.key] = self.client.get_run(run_id)
        return True

    def _log_values(self, run_id: str, params: list[Param], metrics: list[Metric]) -> None:
        for start in range(0, len(params), PARAMS_PER_CALL):
            self.client.log_batch(run_id, params=params[start : start + PARAMS_PER_CALL])
        for start in range(0, len(metrics), METRICS_PER_CALL):
            self.client.log_batch(run_id, metrics[start : start + METRICS_PER_CALL])
            self.channel.send(alive=True)

    def attach(self, sweeps: list[str], files: list[str]) -> None:
        """The files go on the sweep's earliest run, which a resumed sweep finds again."""
        for sweep_id in sweeps:
            if known := self._known(sweep_id).values():
                first = min(known, key=lambda run: (run.info.start_time, run.info.run_id)).info
                for file in files:
                    self.client.log_artifact(first.run_id, file)
                    self.channel.send(alive=True)
                self.client.set_tag(first.run_id, "figures", "attached")

    def log_study(self, study: dict[str, Any], files: list[str]) -> bool:
        """One run, in place of any from an earlier pass through the same folder."""
        query, client = f"tags.study_id = '{study['id']}'", self.client
        for run in client.search_runs([self.experiment_id], query):
            if run.info.status == "FINISHED" and run.data.tags["finished"] == study["finished"]:
                return False
            client.delete_run(run.info.run_id)
        tags, name = study_runs.tags(study), f"study {study['study']}"
        run_id = client.create_run(self.experiment_id, None, tags, name).info.run_id
        self._log_values(run_id, study_runs.params(study), study_runs.metrics(study))
        for file in files:
            client.log_artifact(run_id, file)
            self.channel.send(alive=True)
        client.set_terminated(run_id)
        return True

    def page(self) -> str:
        """The part of the UI's address that shows this experiment's runs and charts."""
        return (
            f"/#/experiments/{self.experiment_id}/runs?workflowType=machine_learning"
            f"&viewStateShareKey={runs.VIEW_KEY}&compareRunsMode=CHART"
        )
