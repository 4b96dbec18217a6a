"""Graphs are made once, in a child of their own, and kept on disk up to a size cap."""

import json
import os
import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from gcnbench.base.errors import UsageError
from gcnbench.base.hiding import hide, scrub
from gcnbench.base.procfs import is_running
from gcnbench.base.resources import memory_room
from gcnbench.graphs.references import REFERENCE_KEYS, split_reference
from gcnbench.harness.case import Case
from gcnbench.harness.process.outcome import Cause, Outcome
from gcnbench.harness.process.supervise import Job, ignore, supervise
from gcnbench.harness.runner.fingerprint import path_hash, target_hash
from gcnbench.harness.runner.plan import Settings
from gcnbench.harness.source import source_hash
from gcnbench.results.identity import digest
from gcnbench.results.marks import mark
from gcnbench.training.settings import GraphSpec

MAKE_GRAPH = "gcnbench.harness.worker.jobs:make_graph"
_DESCRIPTION = (
    "content", "encoding", "nodes", "edges", "features", "stored_density", "classes", "labelled",
    "train", "validation", "test", "notes", "guesses",
)  # fmt: skip
_FACTS = "nodes", "edges", "max_degree", "graph_seconds"  # what a result says of its graph
_CACHED = re.compile(r"[0-9a-f]{16}\.npz")
_HELD = re.compile(  # by a process that is writing a graph, or has leased one
    r"(?P<graph>[0-9a-f]{16})\.(?:(?P<host>[0-9a-f]{16})\.)?(?P<pid>\d+)\.(?:part|lease)"
)
_HOST = digest(socket.gethostname())  # the folder may be on a file system that hosts share
_ABANDONED_SECONDS = 24 * 3600


class GraphCache:
    def __init__(self, settings: Settings, warn: Callable[[str], None] = ignore) -> None:
        self.settings, self.warn, self.folder = settings, warn, settings.cache_dir / "graphs"
        self._failures: dict[tuple[Path, float], Outcome] = {}
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(
                f"cache_dir={settings.cache_dir}: {error.strerror}; name a writable folder"
            ) from error

    def _key(self, graph: GraphSpec, arguments: dict[str, Any]) -> str:
        source = target_hash(graph.target, self.settings.import_paths)
        shown = hide("graph", arguments, mark)  # a file's name is a plain hash
        return digest([source_hash("graphs"), graph.target, shown, source])

    def file(self, case: Case) -> Path:
        if (graph := case.shown().graph).content:
            return self.folder / f"{digest([graph.content, graph.encoding])}.npz"
        return self.folder / f"{self._key(graph, graph.arguments(case.seed))}.npz"

    def read(self, graph: GraphSpec, seconds: float) -> dict[str, Any]:
        """The description of a graph that is not generated. A file is parsed only once."""
        arguments = graph.arguments(0)
        if path := arguments.pop("path", None):
            arguments["source"] = path_hash(Path(path))
        for name in filter(arguments.get, REFERENCE_KEYS):
            file = Path(split_reference(arguments[name])[0])
            arguments[name] = arguments[name], path_hash(file, f"graph.{name}")
        key = self._key(graph, arguments)
        record = self.folder / f"{key}.source.json"
        if path and (known := _load(record, _DESCRIPTION)):
            return known
        made = self._make(graph, 0, seconds, self.folder / f"{key}.npz")
        if not made.ok:
            raise UsageError(f"cannot read {path or graph.name} ({made.status}): {made.error}")
        description = _pick(made.measurements, _DESCRIPTION)
        if path:
            with suppress(OSError):
                record.write_text(json.dumps(description))
        return description

    def run_with(self, cases: list[Case], work: Callable[[list[Path]], Outcome]) -> Outcome:
        """Give `work` the file of each case's graph. If it finds one damaged, all are made again
        and it gets a second try. The outcome may instead be that of a graph that was not made."""
        with ExitStack() as leases:
            files = [leases.enter_context(self.lease(case)) for case in cases]

            def attempt() -> Outcome:
                for case, file in zip(cases, files, strict=True):
                    if not (graph := self.provide(case, file)).ok:
                        return graph
                return work(files).with_defaults(**graph.measurements)

            if (outcome := attempt()).cause is not Cause.DAMAGED_GRAPH:
                return outcome
            self.warn(f"A cached graph is damaged ({outcome.error}). Making it again.")
            for file in files:
                self.discard(file)
            return attempt()

    @contextmanager
    def lease(self, case: Case) -> Iterator[Path]:
        """Gives the file of the case's graph, and keeps other sweeps from evicting it."""
        file = self.file(case)
        lease = _held_name(file, "lease")
        with suppress(OSError):  # making the graph gives the message, if it has to be made
            lease.touch()
        try:
            yield file
        finally:
            with suppress(OSError):
                lease.unlink()

    def provide(self, case: Case, file: Path | None = None) -> Outcome:
        """Make sure that the graph's file exists. A caller that knows `file` saves hashing code."""
        file, graph = file or self.file(case), case.graph
        if facts := _load(file.with_suffix(".json"), _FACTS):
            with suppress(OSError):
                os.utime(file)  # it is now the last in line for eviction
                return Outcome(measurements=facts)
        attempt = file, case.limits.seconds  # with more time, it may yet be made
        if attempt in self._failures:
            return self._failures[attempt]
        made = self._make(graph, case.seed, case.limits.seconds, file)
        found = made.measurements
        if not made.ok:
            told = {"phase": "graph", "limit_bytes": found["limit_bytes"]}
            return self._failures.setdefault(attempt, replace(made, measurements=told))
        if (found.get("content"), found.get("encoding")) != (graph.content, graph.encoding):
            name = graph.options.get("path", graph.name)
            raise UsageError(f"{name} changed during the sweep; run the command again")
        for note in found["notes"] if graph.generated else ():
            self.warn(note)
        return Outcome(measurements=_pick(found, _FACTS))

    def _make(self, graph: GraphSpec, seed: int, seconds: float, file: Path) -> Outcome:
        """A graph that is read is named by its two hashes, in place of `file`'s."""
        arguments, unfinished = graph.arguments(seed), _held_name(file, "part")
        if "data_dir" in graph.takes:
            arguments["data_dir"] = str(self.settings.data_dir)
        request = {
            "target": graph.target,
            "arguments": arguments,
            "identify": not graph.generated,
            "file": str(file),
            "unfinished": str(unfinished),
            "import_paths": self.settings.import_paths,
        }
        self.trim(keep=file)  # what a killed sweep has left may take the room that this one needs
        try:
            made = supervise(Job(MAKE_GRAPH, request, seconds, memory_room()))
        finally:
            unfinished.unlink(missing_ok=True)  # what a child that was killed has left
        if made.cause is Cause.BAD_INPUT:
            raise UsageError(made.error)
        if made.ok:
            for name in "notes", "guesses":
                made.measurements[name] = list(map(scrub, made.measurements[name]))
            file = Path(made.measurements["file"])
            file.with_suffix(".json").write_text(json.dumps(_pick(made.measurements, _FACTS)))
            self.trim(keep=file)
        return made

    def discard(self, file: Path) -> None:
        file.with_suffix(".json").unlink(missing_ok=True)
        file.unlink(missing_ok=True)

    def trim(self, keep: Path | None = None) -> None:
        """Evict the least recently used graphs, and what killed processes left half-written."""
        cached, held = [], {keep.stem} if keep else set()
        for file in self.folder.iterdir():
            with suppress(OSError):  # another sweep may be trimming too
                holder = _HELD.fullmatch(file.name)
                if holder and _is_abandoned(file, holder):
                    file.unlink()
                elif holder:
                    held.add(holder["graph"])
                elif _CACHED.fullmatch(file.name):
                    status = file.stat()
                    cached.append((status.st_mtime, status.st_size, file))
        excess = sum(size for _, size, _ in cached) - self.settings.cache_size
        grace = self.settings.cache_grace  # another job may be about to load the graph
        for used, size, file in sorted(cached):
            if excess > 0 and file.stem not in held and not (grace and time.time() - used < grace):
                self.discard(file)
                excess -= size


def _held_name(file: Path, kind: str) -> Path:
    return file.with_suffix(f".{_HOST}.{os.getpid()}.{kind}")


def _is_abandoned(file: Path, holder: re.Match[str]) -> bool:
    """A process id means something only on its own host."""
    if holder["host"] in (_HOST, None):
        return not is_running(int(holder["pid"]))
    return time.time() - file.stat().st_mtime > _ABANDONED_SECONDS


def _pick(fields: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: fields[name] for name in names}


def _load(record: Path, names: tuple[str, ...]) -> dict[str, Any] | None:
    """None if the record is missing or damaged, and the graph has to be made to get it again."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return _pick(json.loads(record.read_text()), names)
    return None
