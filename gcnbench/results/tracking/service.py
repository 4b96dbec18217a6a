"""The child's side of tracking: the calls to MLflow. Every one can safely be made again."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run, RunTag
from mlflow.exceptions import MlflowException
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID, MLFLOW_RUN_NAME, MLFLOW_RUN_NOTE

from gcnbench.harness.process.bootstrap import Channel
from gcnbench.results.analysis.points import grouped
from gcnbench.results.migrations import run_key
from gcnbench.results.record import Result, ResultKey
from gcnbench.results.tracking import profiles, runs, sqlite_store
from gcnbench.results.tracking.artifacts import artifacts_of
from gcnbench.results.tracking.descriptions import is_of_case
from gcnbench.results.tracking.experiments import open_experiment
from gcnbench.results.tracking.links import Links
from gcnbench.results.tracking.names import run_name, run_names
from gcnbench.results.tracking.overview import Overview
from gcnbench.results.tracking.ownership import Owner
from gcnbench.results.tracking.parents import NESTING_TAGS, Parents
from gcnbench.results.uris import Tracking, for_mlflow, sqlite_file

METRICS_PER_CALL = 1000  # MLflow would split them too, but in silence
REFUSALS = "INVALID_PARAMETER_VALUE", "BAD_REQUEST"  # of what was sent, by a store that works
GIVEN_NAME = "gcnbench.name"
NAMED_BESIDE = 25  # a new run is named beside so many of its sweep's first and last
LARGE_FILE = 2**22  # such as a trace, whose upload may take longer than a store may be silent


def _names(results: dict[ResultKey, Result]) -> dict[ResultKey, str]:
    return dict(zip(results, run_names(list(results.values())), strict=True))


@dataclass
class StoredRun:
    run_id: str
    finished: str  # tells the attempts at one case apart
    owned: bool
    parent: str | None
    name: str
    given_name: str | None  # by us; if it has another, that is the user's
    complete: bool = False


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
        self.owner, self.links = Owner(Path(out or ""), file), Links(self.experiment_id)
        self.parents = Parents(self.client, self.links, self.owner, self._search, self._alive)
        self._sweeps: dict[str, dict[ResultKey, list[StoredRun]]] = {}
        self._results: dict[str, dict[ResultKey, Result]] = defaultdict(dict)  # by sweep

    def _alive(self) -> None:
        self.channel.send(alive=True)

    def _search(self, query: str) -> Iterator[Run]:
        token = None
        while True:
            page = self.client.search_runs(
                [self.experiment_id], query, max_results=250, page_token=token
            )
            self._alive()
            yield from page
            if not (token := page.token):
                return

    def _recognise(self, run: Run) -> StoredRun:
        tags, owned = run.data.tags, self.owner.claim(self.client, run)
        self._alive()
        finished, parent = tags.get("finished", ""), tags.get(MLFLOW_PARENT_RUN_ID)
        names, complete = (run.info.run_name, tags.get(GIVEN_NAME)), run.info.status != "RUNNING"
        return StoredRun(run.info.run_id, finished, owned, parent, *names, complete)

    def _sweep(self, sweep_id: str) -> dict[ResultKey, list[StoredRun]]:
        """A folder and each of its copies may have an attempt of their own."""
        if sweep_id not in self._sweeps:
            found = defaultdict(list)
            for run in self._search(f"tags.sweep_id = '{sweep_id}'"):
                found[run_key(run.data.tags)].append(self._recognise(run))
            self._sweeps[sweep_id] = found
        return self._sweeps[sweep_id]

    def _attempts(self, result: Result) -> list[StoredRun]:
        return self._sweep(result.sweep_id)[result.key]

    def _delete(self, attempts: list[StoredRun], unwanted: list[StoredRun]) -> None:
        """The one place that deletes runs. It spares those of other folders."""
        for run in unwanted:
            if run.owned:
                self.client.delete_run(run.run_id)
                attempts.remove(run)
                self._alive()

    def _log_run(
        self, attempts: list[StoredRun], finished: str, describe: Callable[[], runs.RunContent]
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
            name = content.name
            tags = content.tags | self.owner.tags | {GIVEN_NAME: name}
            info = self.client.create_run(self.experiment_id, content.start, tags, name).info
            run = StoredRun(info.run_id, finished, True, tags.get(MLFLOW_PARENT_RUN_ID), name, name)
            attempts.append(run)
        self._delete(attempts, earlier)
        self._fill(run.run_id, content)
        self.client.set_terminated(run.run_id, content.state, content.end)
        run.complete = True
        return True

    def _fill(self, run_id: str, content: runs.RunContent) -> None:
        for start in range(0, len(content.metrics), METRICS_PER_CALL):
            self.client.log_batch(run_id, content.metrics[start : start + METRICS_PER_CALL])
            self._alive()
        self.client.log_batch(run_id, params=content.params)
        with TemporaryDirectory() as folder:
            for name, text in content.texts.items():
                Path(folder, name).write_text(text, "utf-8")
            self._log_files(run_id, [*content.files, *map(str, Path(folder).iterdir())])

    def _log_files(self, run_id: str, files: Sequence[str]) -> None:
        if not files:
            return
        artifacts = artifacts_of(self.client, run_id)
        for file in files:
            if Path(file).stat().st_size > LARGE_FILE:
                self.channel.send(slow=True)
            artifacts.log_artifact(file)
            self._alive()

    def _case(self, result: Result, name: str) -> runs.RunContent:
        content = runs.of_result(result)
        return replace(
            content,
            name=name,
            tags=content.tags | self.parents.nest(result, content),
            files=profiles.traces(result, self.owner.folder),
            texts=profiles.tables(result),
        )

    def _is_astray(self, run: StoredRun, sweep_id: str) -> bool:
        """Whether it has no parent, or is this folder's and yet lies below another's."""
        parent = next((one for one in self.parents.of(sweep_id) if one.run_id == run.parent), None)
        return parent is None or (run.owned and not parent.owned)

    def _adopt(self, run: StoredRun, result: Result) -> None:
        """Nest a stored run, and add what the release that logged it did not. It loses nothing."""
        content, has = self._case(result, run.name), self.client.get_run(run.run_id).data
        metrics = [metric for metric in content.metrics if metric.key not in has.metrics]
        params = [param for param in content.params if param.key not in has.params]
        self._fill(run.run_id, replace(content, metrics=metrics, params=params))
        kept = has.tags.keys() - NESTING_TAGS
        if is_of_case(has.tags.get(MLFLOW_RUN_NOTE, "")):
            kept.discard(MLFLOW_RUN_NOTE)
        # The tags come last, since a run that has its parent is not looked at again.
        tags = [RunTag(*tag) for tag in content.tags.items() if tag[0] not in kept]
        self.client.log_batch(run.run_id, tags=tags)
        run.parent = content.tags[MLFLOW_PARENT_RUN_ID]
        self._alive()

    def _rename(self, results: dict[ResultKey, Result], names: dict[ResultKey, str]) -> None:
        """What is swept shows only as further cases arrive. A name of the user's stays."""
        for key, result in results.items():
            name = names[key]
            for run in self._attempts(result):
                is_its_own = run.owned and run.finished == result.finished
                if is_its_own and name != run.name == (run.given_name or run_name(result)):
                    tags = [RunTag(MLFLOW_RUN_NAME, name), RunTag(GIVEN_NAME, name)]
                    self.client.log_batch(run.run_id, tags=tags)
                    run.name = run.given_name = name
                    self._alive()

    def log(self, results: list[dict[str, Any]]) -> int:
        logged = 0
        for sweep_id, new in grouped(map(Result.from_dict, results), lambda r: r.sweep_id).items():
            known, arrived = self._results[sweep_id], {result.key: result for result in new}
            known |= arrived
            keys = list(known)
            # Naming all of a long sweep after each case takes quadratic time, so `attach` does it.
            ends = {key: known[key] for key in keys[:NAMED_BESIDE] + keys[-NAMED_BESIDE:]}
            among = known if len(new) > 1 else ends | arrived
            names = _names(among)
            logged += sum(self._log_case(result, names[result.key]) for result in new)
            if len(among) == len(known):
                self._rename(known, names)
        return logged

    def _log_case(self, result: Result, name: str) -> bool:
        try:
            attempts = self._attempts(result)
            lacked = self._log_run(attempts, result.finished, partial(self._case, result, name))
            for run in attempts:
                if run.finished == result.finished and self._is_astray(run, result.sweep_id):
                    self._adopt(run, result)
        except (MlflowException, TypeError, ValueError) as error:
            if isinstance(error, MlflowException) and error.error_code not in REFUSALS:
                raise
            self.channel.send(refused=f"case {result.case_id} ({error})")
            return False
        return lacked

    def begin(self, sweep_id: str) -> None:
        """Cases are about to run. A new sweep gets its parent with the first of them."""
        if parent := self.parents.own(sweep_id):
            self.parents.reopen(parent)

    def abandon(self) -> None:
        self.parents.abandon()

    def log_study(self, study: dict[str, Any], files: list[str]) -> bool:
        found = self._search(f"tags.study_id = '{study['id']}'")
        attempts = [self._recognise(run) for run in found]
        return self._log_run(attempts, study["finished"], partial(runs.of_study, study, files))

    def retire(self, results: list[dict[str, Any]]) -> None:
        for result in map(Result.from_dict, results):
            self._results[result.sweep_id].pop(result.key, None)
            attempts = self._attempts(result)
            self._delete(attempts, [run for run in attempts if run.finished <= result.finished])

    def attach(self, sweeps: list[str], files: list[str], overview: Overview) -> list[str]:
        """Returns the names of the parents that took the files."""
        for known in (self._results[sweep_id] for sweep_id in sweeps):
            if len(known) > 2 * NAMED_BESIDE:
                self._rename(known, _names(known))
        parents = list(filter(None, map(self.parents.for_report, sweeps)))
        for parent in parents:
            self._log_files(parent.run_id, files)
            self.parents.conclude(parent, overview, [Path(file).name for file in files])
        return [parent.name for parent in parents]

    def page(self) -> str | None:
        """The part of the UI's address that shows the newest sweep's figure, or what there is."""
        if not self.experiment_id:
            return None
        if (newest := self.parents.newest()) is None:
            return "/" + self.links.runs()
        link = self.links.file if newest.has_figures else self.links.run
        return "/" + link(newest.run_id)

    def guide(self) -> dict[str, str]:
        """What `ui` says beside its link: of the sweeps, and of one that lacks a parent."""
        said: dict[str, str] = {}
        if self.experiment_id and (newest := self.parents.newest()):
            said |= {"newest": newest.name, "sweeps": "/" + self.links.sweeps()}
        elif self.experiment_id and (run := next(self._search("tags.case_id != ''"), None)):
            said["unnested"] = run.data.params.get("out", "DIR")
        return said
