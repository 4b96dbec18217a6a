"""The child's side of tracking: the calls to MLflow. Every one can safely be made again."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from gcnbench.launch import Channel
from gcnbench.result import Result
from gcnbench.results.tracking import runs, sqlite_store, study_runs
from gcnbench.results.tracking.experiments import open_experiment
from gcnbench.results.tracking.ownership import Owner
from gcnbench.uris import Tracking, for_mlflow, sqlite_file

METRICS_PER_CALL, PARAMS_PER_CALL = 1000, 100
REFUSALS = "INVALID_PARAMETER_VALUE", "BAD_REQUEST"  # of what was sent, by a store that works


def serve(channel: Channel) -> None:
    try:
        request = channel.receive()
        channel.send(alive=True)
        service = Service(channel, Tracking(**request["tracking"]), request["out"])
        channel.send(value=None)
        while request := channel.receive():
            channel.send(value=getattr(service, request.pop("method"))(**request))
    except Exception as error:
        channel.send(error=f"{type(error).__name__}: {error}")


@dataclass
class Logged:
    """A run in the store."""

    run_id: str
    start_time: int
    finished: str  # tells the tries at one case apart
    owned: bool
    complete: bool = False
    has_figures: bool = False


class Service:
    def __init__(self, channel: Channel, tracking: Tracking, out: str | None) -> None:
        """Without `out` there is nothing to log, and no experiment is created."""
        self.channel, file = channel, sqlite_file(tracking.uri)
        if file:
            sqlite_store.prepare(file, lambda: channel.send(slow=True))
        channel.send(alive=True)
        self.client = MlflowClient(for_mlflow(tracking.uri))
        experiment = open_experiment(
            self.client, tracking, out is not None, lambda text: channel.send(warning=text)
        )
        self.experiment_id = experiment.experiment_id if experiment else ""
        self.owner = Owner(Path(out or ""), file)
        self._sweeps: dict[str, dict[tuple[str, str], list[Logged]]] = {}

    def _search(self, tag: str, value: str) -> Iterator[Run]:
        token, query = None, f"tags.{tag} = '{value}'"
        while True:
            page = self.client.search_runs(
                [self.experiment_id], query, max_results=250, page_token=token
            )
            self.channel.send(alive=True)
            yield from page
            if not (token := page.token):
                return

    def _recognise(self, run: Run) -> Logged:
        """Also marks this folder's runs with where it is today, for after its next move."""
        tags, info, owned = run.data.tags, run.info, self.owner.owns(run)
        if owned and not self.owner.tags.items() <= tags.items():
            self.client.log_batch(info.run_id, tags=[RunTag(*x) for x in self.owner.tags.items()])
            self.channel.send(alive=True)
        finished, complete = tags.get("finished", ""), info.status != "RUNNING"
        return Logged(info.run_id, info.start_time, finished, owned, complete, "figures" in tags)

    def _sweep(self, sweep_id: str) -> dict[tuple[str, str], list[Logged]]:
        """By case and repeat. A folder and each of its copies may have a try of their own."""
        if sweep_id not in self._sweeps:
            found = defaultdict(list)
            for run in self._search("sweep_id", sweep_id):
                key = run.data.tags.get("case_id", ""), run.data.tags.get("repeat", "")
                found[key].append(self._recognise(run))
            self._sweeps[sweep_id] = found
        return self._sweeps[sweep_id]

    def _tries(self, result: Result) -> list[Logged]:
        return self._sweep(result.sweep_id)[result.case_id, str(result.repeat)]

    def _delete(self, tries: list[Logged], unwanted: list[Logged]) -> None:
        """The one place that deletes runs. It spares those of other folders."""
        for run in unwanted:
            if run.owned:
                self.client.delete_run(run.run_id)
                tries.remove(run)
                self.channel.send(alive=True)

    def _to_fill(
        self, tries: list[Logged], tags: dict[str, str], name: str, start_time: int
    ) -> Logged | None:
        """The run for this try, new or half logged, in place of the folder's earlier ones."""
        finished = tags["finished"]
        if any(run.owned and run.finished > finished for run in tries):
            return None
        run = next((run for run in tries if run.finished == finished), None)
        if run is None:
            tags = tags | self.owner.tags
            info = self.client.create_run(self.experiment_id, start_time, tags, name).info
            tries.append(run := Logged(info.run_id, info.start_time, finished, owned=True))
        self._delete(tries, [old for old in tries if old.finished < finished])
        return None if run.complete else run

    def log(self, results: list[dict[str, Any]]) -> int:
        logged = 0
        for result in map(Result.from_dict, results):
            try:
                logged += self._log(result)
            except (MlflowException, TypeError, ValueError) as error:
                if isinstance(error, MlflowException) and error.error_code not in REFUSALS:
                    raise
                self.channel.send(refused=f"case {result.case_id} ({error})")
        return logged

    def _log(self, result: Result) -> bool:
        tries, name = self._tries(result), runs.run_name(result)
        run = self._to_fill(tries, runs.tags(result), name, runs.start_millis(result))
        if run is None:
            return False
        self._log_values(run.run_id, runs.params(result), runs.metrics(result))
        self.client.set_terminated(run.run_id, runs.end_state(result), runs.end_millis(result))
        run.complete = True
        return True

    def _log_values(self, run_id: str, params: list[Param], metrics: list[Metric]) -> None:
        for start in range(0, len(metrics), METRICS_PER_CALL):
            self.client.log_batch(run_id, metrics[start : start + METRICS_PER_CALL])
            self.channel.send(alive=True)
        for start in range(0, len(params), PARAMS_PER_CALL):
            self.client.log_batch(run_id, params=params[start : start + PARAMS_PER_CALL])

    def retire(self, results: list[dict[str, Any]]) -> None:
        for result in map(Result.from_dict, results):
            tries = self._tries(result)
            self._delete(tries, [run for run in tries if run.finished <= result.finished])

    def attach(self, sweeps: list[str], files: list[str]) -> None:
        """The files go on the folder's earliest run, which a resumed sweep finds again."""
        for sweep_id in sweeps:
            found = [run for tries in self._sweep(sweep_id).values() for run in tries]
            own = [run for run in found if run.owned]
            if not own and not any(run.has_figures for run in found):
                own = found  # there is no report to overwrite
            if own:
                first = min(own, key=lambda run: (not run.has_figures, run.start_time, run.run_id))
                self._log_files(first.run_id, files)
                self.client.set_tag(first.run_id, "figures", "attached")
                first.has_figures = True

    def _log_files(self, run_id: str, files: list[str]) -> None:
        for file in files:
            self.client.log_artifact(run_id, file)
            self.channel.send(alive=True)

    def log_study(self, study: dict[str, Any], files: list[str]) -> bool:
        """One run, in place of any from an earlier pass through the same folder."""
        tries = [self._recognise(run) for run in self._search("study_id", study["id"])]
        name, when = f"study {study['study']}", runs.millis(study["finished"])
        run = self._to_fill(tries, study_runs.tags(study), name, when)
        if run is None:
            return False
        self._log_values(run.run_id, study_runs.params(study), study_runs.metrics(study))
        self._log_files(run.run_id, files)
        self.client.set_terminated(run.run_id, end_time=when)
        return True

    def page(self) -> str | None:
        """The part of the UI's address that shows this experiment's runs and charts."""
        if not self.experiment_id:
            return None
        return (
            f"/#/experiments/{self.experiment_id}/runs?workflowType=machine_learning"
            f"&viewStateShareKey={runs.VIEW_KEY}&compareRunsMode=CHART"
        )
