"""Graphs are made once, in a child of their own, and kept on disk up to a size cap."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from gcnbench.case import Case, digest
from gcnbench.errors import UsageError
from gcnbench.harness.resources import memory_limit
from gcnbench.harness.supervise import Job, supervise

LAYOUT = 1  # raise it when the file's layout or a generator's output changes
_CACHED = re.compile(r"[0-9a-f]{16}\.npz")
_UNFINISHED = re.compile(r"[0-9a-f]{16}\.(\d+)\.part")


class GraphCache:
    def __init__(self, folder: Path, capacity: int, import_paths: tuple[str, ...] = ()) -> None:
        self.folder, self.capacity, self.import_paths = folder / "graphs", capacity, import_paths
        self._failures: dict[Path, dict[str, Any]] = {}
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(
                f"cache_dir={folder}: {error.strerror}; name a writable folder"
            ) from error

    def file(self, case: Case) -> Path:
        sources = [_stamp(folder, case.graph.target) for folder in self.import_paths]
        key = [LAYOUT, case.graph.target, case.graph_arguments(), [s for s in sources if s]]
        return self.folder / f"{digest(key)}.npz"

    def provide(self, case: Case) -> dict[str, Any]:
        """Make sure that the graph's file exists. Returns result fields; the status says if so."""
        file = self.file(case)
        with suppress(OSError, ValueError, KeyError, TypeError):
            facts = _facts(json.loads(file.with_suffix(".json").read_text()))
            os.utime(file)  # it is now the last in line for eviction
            return facts
        if file not in self._failures:
            fields = self._make(case, file)
            if fields["status"] == "ok":
                return _facts(fields)
            self._failures[file] = {**fields, "phase": "graph"}
        return self._failures[file]

    def _make(self, case: Case, file: Path) -> dict[str, Any]:
        unfinished = file.with_suffix(f".{os.getpid()}.part")
        request = {
            "target": case.graph.target,
            "arguments": case.graph_arguments(),
            "file": str(unfinished),
            "limit": memory_limit(None),
            "import_paths": self.import_paths,
        }
        try:
            fields = supervise(Job("make_graph", request, case.limits.seconds))
            if fields.get("error", "").startswith(("OSError", "PermissionError")):
                raise UsageError(
                    f"cannot write the graph to {self.folder} ({fields['error']}); free some "
                    "space or set cache_dir, then run the same command with out= to resume"
                )
            if fields["status"] == "ok":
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
        cached = []
        for file in self.folder.iterdir():
            with suppress(OSError):  # another sweep may be trimming too
                writer = _UNFINISHED.fullmatch(file.name)
                if writer and not psutil.pid_exists(int(writer[1])):
                    file.unlink()
                elif _CACHED.fullmatch(file.name):
                    status = file.stat()
                    cached.append((status.st_mtime, status.st_size, file))
        excess = sum(size for _, size, _ in cached) - self.capacity
        for _, size, file in sorted(cached):
            if excess > 0 and file != keep:
                self.discard(file)
                excess -= size


def _facts(fields: dict[str, Any]) -> dict[str, Any]:
    return {"status": "ok", **{name: fields[name] for name in ("nodes", "edges", "graph_seconds")}}


def _stamp(folder: str, target: str) -> str | None:
    """The source of a user's own generator, so that editing it makes new graphs."""
    source = Path(folder, *target.partition(":")[0].split(".")).with_suffix(".py")
    return source.read_text(errors="replace") if source.is_file() else None
