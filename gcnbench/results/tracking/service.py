"""The child's side of tracking: the calls to MLflow. Every one can safely be made again."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run, RunTag
from mlflow.exceptions import MlflowException

from gcnbench.process.bootstrap import Channel
from gcnbench.result import Result
from gcnbench.results.tracking import runs, sqlite_store
from gcnbench.results.tracking.experiments import open_experiment
from gcnbench.results.tracking.ownership import Owner
from gcnbench.uris import Tracking, for_mlflow, sqlite_file

METRICS_PER_CALL = 1000  # MLflow would split them too, but in silence
REFUSALS = "INVALID_PARAMETER_VALUE", "BAD_REQUEST"  # of what was sent, by a store that works


@dataclass
class StoredRun:
    run_id: str
    start_time: int
    finished: str  # tells the attempts at one case apart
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
        self._sweeps: dict[str, dict[tuple[str, str], list[StoredRun]]] = {}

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

    def _recognise(self, run: Run) -> StoredRun:
        """Also marks this folder's runs with where it is today, for after its next move."""
        tags, info, owned = run.data.tags, run.info, self.owner.owns(run)
        if owned and not self.owner.tags.items() <= tags.items():
            self.client.log_batch(info.run_id, tags=[RunTag(*x) for x in self.owner.tags.items()])
            self.channel.send(alive=True)
        finished, complete = tags.get("finished", ""), info.status != "RUNNING"
        return StoredRun(info.run_id, info.start_time, finished, owned, complete, "figures" in tags)

    def _sweep(self, sweep_id: str) -> dict[tuple[str, str], list[StoredRun]]:
        """By case and repeat. A folder and each of its copies may have an attempt of their own."""
        if sweep_id not in self._sweeps:
            found = defaultdict(list)
            for run in self._search("sweep_id", sweep_id):
                key = run.data.tags.get("case_id", ""), run.data.tags.get("repeat", "")
                found[key].append(self._recognise(run))
            self._sweeps[sweep_id] = found
        return self._sweeps[sweep_id]

    def _attempts(self, result: Result) -> list[StoredRun]:
        return self._sweep(result.sweep_id)[result.case_id, str(result.repeat)]

    def _delete(self, attempts: list[StoredRun], unwanted: list[StoredRun]) -> None:
        """The one place that deletes runs. It spares those of other folders."""
        for run in unwanted:
            if run.owned:
                self.client.delete_run(run.run_id)
                attempts.remove(run)
                self.channel.send(alive=True)

    def _log_run(
        self,
        attempts: list[StoredRun],
        finished: str,
        describe: Callable[[], runs.RunContent],
        files: Sequence[str] = (),
    ) -> bool:
        """Log one attempt, or complete it, in place of the folder's earlier ones.

        Returns whether the store lacked it. Most are there, so they are described only if not."""
        if any(run.owned and run.finished > finished for run in attempts):
            return False
        run = next((run for run in attempts if run.finished == finished), None)
        earlier = [old for old in attempts if old.finished < finished]
        if run and run.complete:
            self._delete(attempts, earlier)
            return False
        content = describe()
        if run is None:
            tags, name = content.tags | self.owner.tags, content.name
            info = self.client.create_run(self.experiment_id, content.start, tags, name).info
            attempts.append(run := StoredRun(info.run_id, info.start_time, finished, owned=True))
        self._delete(attempts, earlier)
        for start in range(0, len(content.metrics), METRICS_PER_CALL):
            self.client.log_batch(run.run_id, content.metrics[start : start + METRICS_PER_CALL])
            self.channel.send(alive=True)
        self.client.log_batch(run.run_id, params=content.params)
        self._log_files(run.run_id, files)
        self.client.set_terminated(run.run_id, content.state, content.end)
        run.complete = True
        return True

    def _log_files(self, run_id: str, files: Sequence[str]) -> None:
        for file in files:
            self.client.log_artifact(run_id, file)
            self.channel.send(alive=True)

    def log(self, results: list[dict[str, Any]]) -> int:
        logged = 0
        for result in map(Result.from_dict, results):
            try:
                describe = partial(runs.of_result, result)
                logged += self._log_run(self._attempts(result), result.finished, describe)
            except (MlflowException, TypeError, ValueError) as error:
                if isinstance(error, MlflowException) and error.error_code not in REFUSALS:
                    raise
                self.channel.send(refused=f"case {result.case_id} ({error})")
        return logged

    def log_study(self, study: dict[str, Any], files: list[str]) -> bool:
        attempts = [self._recognise(run) for run in self._search("study_id", study["id"])]
        return self._log_run(attempts, study["finished"], partial(runs.of_study, study), files)

    def retire(self, results: list[dict[str, Any]]) -> None:
        for result in map(Result.from_dict, results):
            attempts = self._attempts(result)
            self._delete(attempts, [run for run in attempts if run.finished <= result.finished])

    def attach(self, sweeps: list[str], files: list[str]) -> None:
        """The files go on the folder's earliest run, which a resumed sweep finds again."""
        for sweep_id in sweeps:
            found = [run for attempts in self._sweep(sweep_id).values() for run in attempts]
            own = [run for run in found if run.owned]
            if not own and not any(run.has_figures for run in found):
                own = found  # there is no report to overwrite
            if own:
                first = min(own, key=lambda run: (not run.has_figures, run.start_time, run.run_id))
                self._log_files(first.run_id, files)
                self.client.set_tag(first.run_id, "figures", "attached")
                first.has_figures = True

    def page(self) -> str | None:
        """The part of the UI's address that shows this experiment's runs and charts."""
        if not self.experiment_id:
            return None
        return (
            f"/#/experiments/{self.experiment_id}/runs?workflowType=machine_learning"
            f"&viewStateShareKey={runs.VIEW_KEY}&compareRunsMode=CHART"
        )
