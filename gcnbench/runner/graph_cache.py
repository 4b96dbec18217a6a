"""Graphs are made once, in a child of their own, and kept on disk up to a size cap."""

import json
import os
import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gcnbench.case import Case, GraphSpec, digest
from gcnbench.errors import UsageError
from gcnbench.procfs import is_running
from gcnbench.runner.fingerprint import fingerprint
from gcnbench.runner.own_code import target_hash
from gcnbench.runner.plan import Settings
from gcnbench.runner.resources import memory_limit
from gcnbench.runner.supervise import Job, supervise
from gcnbench.version import __version__

LAYOUT = 2  # raise it when the file's layout or a generator's output changes
_DESCRIPTION = (
    "content", "nodes", "edges", "features", "feature_density", "classes", "labelled", "train",
    "validation", "test", "notes",
)  # fmt: skip
_CACHED = re.compile(r"[0-9a-f]{16}\.npz")
_HELD = re.compile(  # by a process that is writing a graph, or has leased one
    r"(?P<graph>[0-9a-f]{16})\.(?:(?P<host>[0-9a-f]{16})\.)?(?P<pid>\d+)\.(?:part|lease)"
)
_HOST = digest(socket.gethostname())  # the folder may be on a file system that hosts share
_ABANDONED_SECONDS = 24 * 3600


class GraphCache:
    def __init__(self, settings: Settings, warn: Callable[[str], None] = lambda _: None) -> None:
        self.settings, self.warn, self.folder = settings, warn, settings.cache_dir / "graphs"
        self._failures: dict[tuple[Path, float], dict[str, Any]] = {}
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(
                f"cache_dir={settings.cache_dir}: {error.strerror}; name a writable folder"
            ) from error

    def _key(self, graph: GraphSpec, arguments: dict[str, Any]) -> str:
        source = target_hash(graph.target, self.settings.import_paths)
        return digest([LAYOUT, graph.target, arguments, [source] if source else []])

    def file(self, case: Case) -> Path:
        name = case.graph.content or self._key(case.graph, case.graph.arguments(case.seed))
        return self.folder / f"{name}.npz"

    def read(self, graph: GraphSpec, seconds: float) -> dict[str, Any]:
        """The description of a graph that is not generated. A file is parsed only once."""
        arguments, record = graph.arguments(0), None
        if path := arguments.pop("path", None):
            arguments["source"] = __version__, fingerprint(Path(path))
            record = self.folder / f"{self._key(graph, arguments)}.source.json"
            with suppress(OSError, ValueError, KeyError, TypeError):
                return {name: json.loads(record.read_text())[name] for name in _DESCRIPTION}
        fields = self._make(graph, 0, seconds)
        if fields["status"] != "ok":
            raise UsageError(
                f"cannot read {path or graph.name} ({fields['status']}): {fields['error']}"
            )
        description = {name: fields[name] for name in _DESCRIPTION}
        if record:
            with suppress(OSError):
                record.write_text(json.dumps(description))
        return description

    @contextmanager
    def lease(self, case: Case) -> Iterator[None]:
        """Keep other sweeps from evicting the case's graph."""
        lease = self.file(case).with_suffix(f".{_HOST}.{os.getpid()}.lease")
        with suppress(OSError):  # making the graph gives the message, if it has to be made
            lease.touch()
        try:
            yield
        finally:
            with suppress(OSError):
                lease.unlink()

    def provide(self, case: Case) -> dict[str, Any]:
        """Make sure that the graph's file exists. Returns result fields; the status says if so."""
        file, graph = self.file(case), case.graph
        with suppress(OSError, ValueError, KeyError, TypeError):
            facts = _facts(json.loads(file.with_suffix(".json").read_text()))
            os.utime(file)  # it is now the last in line for eviction
            return facts
        attempt = file, case.limits.seconds  # with more time, it may yet be made
        if attempt not in self._failures:
            fields = self._make(graph, case.seed, case.limits.seconds)
            if fields["status"] == "ok":
                if fields.get("content") != graph.content:
                    name = graph.options.get("path", graph.name)
                    raise UsageError(f"{name} changed during the sweep; run the command again")
                for note in fields["notes"] if graph.generated else ():
                    self.warn(note)
                return _facts(fields)
            told = {name: fields[name] for name in ("status", "error", "output", "limit_bytes")}
            self._failures[attempt] = {**told, "phase": "graph"}
        return self._failures[attempt]

    def _make(self, graph: GraphSpec, seed: int, seconds: float) -> dict[str, Any]:
        arguments = graph.arguments(seed)
        key = self._key(graph, arguments)
        if "data_dir" in graph.takes:
            arguments["data_dir"] = str(self.settings.data_dir)
        unfinished = self.folder / f"{key}.{_HOST}.{os.getpid()}.part"
        request = {
            "target": graph.target,
            "arguments": arguments,
            "identify": not graph.generated,
            "file": str(unfinished),
            "limit": memory_limit(None),
            "import_paths": self.settings.import_paths,
        }
        try:
            fields = supervise(Job("make_graph", request, seconds))
            fields["limit_bytes"] = request["limit"]
            if fields.get("bad_input"):
                raise UsageError(fields["error"])
            if fields["status"] == "ok":
                file = self.folder / f"{fields.get('content', key)}.npz"
                if not file.exists():  # another host may have made it too, and be reading it
                    unfinished.replace(file)
                file.with_suffix(".json").write_text(json.dumps(_facts(fields)))
                self.trim(keep=file)
            return fields
        finally:
            unfinished.unlink(missing_ok=True)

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


def _is_abandoned(file: Path, holder: re.Match[str]) -> bool:
    """A process id means something only on its own host."""
    if holder["host"] in (_HOST, None):
        return not is_running(int(holder["pid"]))
    return time.time() - file.stat().st_mtime > _ABANDONED_SECONDS


def _facts(fields: dict[str, Any]) -> dict[str, Any]:
    names = "nodes", "edges", "max_degree", "graph_seconds"
    return {"status": "ok", **{name: fields[name] for name in names}}
