"""The run above a sweep's cases. It bears the sweep's name, and holds its figures and report."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from typing import Self

from mlflow import MlflowClient
from mlflow.entities import Run, RunTag
from mlflow.exceptions import MlflowException
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID, MLFLOW_RUN_NOTE, MLFLOW_SOURCE_NAME

from gcnbench.base.errors import one_line
from gcnbench.results.record import Result
from gcnbench.results.report.output import our_files
from gcnbench.results.report.tables import plain
from gcnbench.results.report.title import UNNAMED
from gcnbench.results.tracking import descriptions
from gcnbench.results.tracking.artifacts import artifacts_of
from gcnbench.results.tracking.links import FIGURE, SWEEPS, Links
from gcnbench.results.tracking.overview import Overview
from gcnbench.results.tracking.ownership import Owner
from gcnbench.results.tracking.places import STOPPED
from gcnbench.results.tracking.runs import RunContent, valid_text

PARENT_OF = "parent_of"  # not `sweep_id`, so that a search for that finds only cases
NESTING_TAGS = {MLFLOW_PARENT_RUN_ID, "sweep", MLFLOW_SOURCE_NAME}
NAME_LENGTH = 100
ATTACHED, WITHDRAWN = "attached", "withdrawn"


@dataclass
class Parent:
    run_id: str
    name: str
    owned: bool
    end: int | None = None  # that of its latest case
    figures: str | None = None  # ATTACHED, WITHDRAWN, or None before the first
    open: bool = False  # whether this process is changing its cases

    @property
    def has_figures(self) -> bool:
        return self.figures == ATTACHED

    @classmethod
    def of(cls, run: Run, owned: bool) -> Self:
        tags, info = run.data.tags, run.info
        return cls(info.run_id, tags.get("sweep", ""), owned, info.end_time, tags.get("figures"))


class Parents:
    """A sweep has one for each folder that logged cases of it, so a copy gets its own."""

    def __init__(
        self,
        client: MlflowClient,
        links: Links,
        owner: Owner,
        search: Callable[[str], Iterable[Run]],
        alive: Callable[[], None],
    ) -> None:
        self.client, self.links, self.owner, self._search = client, links, owner, search
        self._alive = alive
        self._by_sweep: dict[str, list[Parent]] = {}

    @cached_property
    def _stored(self) -> list[Run]:
        return list(self._search(SWEEPS))

    def of(self, sweep_id: str) -> list[Parent]:
        if sweep_id not in self._by_sweep:
            found = [run for run in self._stored if run.data.tags.get(PARENT_OF) == sweep_id]
            own = [Parent.of(run, self.owner.claim(self.client, run)) for run in found]
            self._by_sweep[sweep_id] = own
        return self._by_sweep[sweep_id]

    def own(self, sweep_id: str) -> Parent | None:
        return next((parent for parent in self.of(sweep_id) if parent.owned), None)

    def nest(self, result: Result, case: RunContent) -> dict[str, str]:
        """The tags that put a case below this folder's parent, which is made if there is none."""
        parent = self.own(result.sweep_id) or self._create(result, case.start)
        self.reopen(parent)
        if parent.end is None or parent.end < case.end:
            self.client.set_terminated(parent.run_id, "RUNNING", case.end)
            parent.end = case.end
        return {
            MLFLOW_PARENT_RUN_ID: parent.run_id,
            "sweep": parent.name,
            MLFLOW_SOURCE_NAME: parent.name,  # a column that the UI shows unasked
            MLFLOW_RUN_NOTE: descriptions.of_case(result, parent.name, parent.run_id, self.links),
        }

    def _create(self, result: Result, start: int) -> Parent:
        wanted = sweep_name(result.config.get("name"), self.owner.folder.name)
        taken = {run.data.tags.get("sweep") for run in self._stored}
        taken |= {parent.name for own in self._by_sweep.values() for parent in own}
        numbered = (wanted + f" #{number}" * (number > 1) for number in count(1))
        name = next(name for name in numbered if name not in taken)
        tags = {
            "kind": "sweep",
            "sweep": name,
            PARENT_OF: result.sweep_id,
            MLFLOW_SOURCE_NAME: name,
        }
        run = self.client.create_run(self.links.experiment_id, start, tags | self.owner.tags, name)
        self.of(result.sweep_id).append(parent := Parent(run.info.run_id, name, True, start))
        return parent

    def for_report(self, sweep_id: str) -> Parent | None:
        """Another folder's serves only where there is no report to overwrite."""
        bare = not any(parent.figures for parent in self.of(sweep_id))
        return self.own(sweep_id) or next(iter(self.of(sweep_id) if bare else ()), None)

    def reopen(self, parent: Parent) -> None:
        """Before its cases change. What it says and shows of them would no longer hold."""
        if parent.open:
            return
        parent.open = True
        self.client.set_terminated(parent.run_id, "RUNNING", parent.end)
        tags = {"figures": WITHDRAWN, "warnings": ""} if parent.figures else {}
        earlier = self._describe(parent, "RUNNING", None, tags)
        if parent.figures:
            parent.figures = WITHDRAWN
            self._withdraw(parent, earlier.get("files"))

    def _withdraw(self, parent: Parent, files: str | None) -> None:
        """Only what was attached, which an older run does not list. The user's own files stay."""
        unlisted = [FIGURE, *(file.name for file in our_files(self.owner.folder))]
        ours = files.split("/") if files else unlisted
        artifacts = artifacts_of(self.client, parent.run_id)
        with suppress(MlflowException):  # one may be allowed to log, yet not to delete
            for file in artifacts.list_artifacts():
                if file.path in ours:
                    artifacts.delete_artifacts(file.path)
                    self._alive()

    def conclude(self, parent: Parent, overview: Overview, files: list[str]) -> None:
        """Once the files of these names are attached."""
        state = "KILLED" if (self.owner.folder / STOPPED).exists() else "FINISHED"
        tags = {"figures": ATTACHED, "files": valid_text("/".join(files))}
        tags["warnings"] = ", ".join(overview["doubts"])
        self._describe(parent, state, overview, tags)
        self.client.set_terminated(parent.run_id, state, parent.end)
        parent.figures, parent.open = ATTACHED, False

    def abandon(self) -> None:
        """End those that will not be concluded."""
        for parent in chain.from_iterable(self._by_sweep.values()):
            if parent.open:
                self._describe(parent, "KILLED", None, {})
                self.client.set_terminated(parent.run_id, "KILLED", parent.end)
                parent.open = False

    def _describe(
        self, parent: Parent, state: str, overview: Overview | None, tags: dict[str, str]
    ) -> dict[str, str]:
        """Returns the tags that it had before."""
        had = self.client.get_run(parent.run_id).data.tags
        earlier = had.get(MLFLOW_RUN_NOTE, "")
        note = descriptions.of_sweep(parent.run_id, self.links, state, overview, earlier)
        kept = [RunTag(*tag) for tag in (tags | {MLFLOW_RUN_NOTE: note}).items() if tag[1]]
        self.client.log_batch(parent.run_id, tags=kept)
        for emptied in [key for key, value in tags.items() if not value and key in had]:
            self.client.delete_tag(parent.run_id, emptied)
        return had

    def newest(self) -> Parent | None:
        """The one whose case ended last, so a sweep that is resumed comes to the front."""
        run = max(self._stored, key=lambda run: run.info.end_time or 0, default=None)
        return Parent.of(run, owned=False) if run else None


def sweep_name(name: object, folder: str) -> str:
    """What the user chose comes first, since the UI's table shows only some 17 characters."""
    stem = re.sub(r"[^\w.-]+", "_", str(name))
    if re.fullmatch(rf"{re.escape(stem)}-\d{{8}}-\d{{6}}(-\d+)?", folder):  # the default `out`
        chosen = str(name)
    else:
        unnamed = name is None or name in UNNAMED
        chosen = folder if unnamed or folder.startswith(stem) else f"{folder} ({name})"
    return one_line(plain(chosen), NAME_LENGTH) or "sweep"
