"""results.jsonl: reading it, and adding to it so that no finished result can be lost."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from gcnbench.base.atomic import write_whole
from gcnbench.base.errors import UsageError
from gcnbench.results.identity import digest
from gcnbench.results.migrations import upgrade_study
from gcnbench.results.record import Result, ResultKey
from gcnbench.results.validation import check_study, parse_result

RESULTS = "results.jsonl"
STUDY = "study.json"
SET_ASIDE = "results.jsonl.incomplete"

Warn = Callable[[str], None]


def read_results(path: Path, warn: Warn) -> list[Result]:
    """From a sweep's folder or its results.jsonl. The file is left as it is."""
    file = path / RESULTS if os.path.isdir(path) else path
    if file.suffix in (".csv", ".md", ".html") or file.name in (STUDY, "capacity.json"):
        raise UsageError(f"{file} is not a {RESULTS}; name the folder that a sweep wrote to")
    try:
        rows, fragment = _parse(file.read_bytes(), file)
    except OSError as error:
        is_study = isinstance(error, FileNotFoundError) and os.path.isfile(path / STUDY)
        cause = "the folder holds a study" if is_study else error.strerror
        raise UsageError(
            f"cannot read {file}: {cause}; name the folder that a sweep wrote to"
        ) from error
    if fragment:
        warn(f"The last line of {file} is incomplete and was left out.")
    if not rows:
        raise UsageError(f"{file} holds no results; run the sweep again to fill it")
    return [result for result, _ in rows]


def read_study(folder: Path) -> dict[str, Any] | None:
    """None for a folder that holds no study. Beside a sweep, a study.json may be the user's."""
    file = folder / STUDY
    if not os.path.isfile(file):
        return None
    try:
        check_study(study := json.loads(file.read_bytes()))
    except (OSError, ValueError, RecursionError) as error:
        if (folder / RESULTS).exists():
            return None
        raise UsageError(
            f"cannot read {file}: {error}; mend it, or move it away and run the study again"
        ) from error
    return upgrade_study(study)


def _parse(content: bytes, file: Path) -> tuple[list[tuple[Result, bytes]], bytes]:
    """Each result with its line, and a last line that was cut short. A line stays as it was
    written, with any fields of a later release, unless it holds a secret."""
    lines = content.split(b"\n")
    rows: list[tuple[Result, bytes]] = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            result = parse_result(data := json.loads(line))
        except UsageError as error:
            raise UsageError(f"{file}, line {number}: {error}") from None
        except (ValueError, RecursionError):
            if not b"".join(lines[number:]).strip():
                return rows, line
            raise UsageError(f"{file}, line {number}: not JSON; mend or remove that line") from None
        changed = {name: new for name, new in vars(result).items() if data.get(name, new) != new}
        rows.append((result, (json.dumps(data | changed).encode() if changed else line) + b"\n"))
    return rows, b""


class ResultStore:
    """The one writer of a folder's results. The caller holds the folder's lock."""

    def __init__(self, folder: Path, warn: Warn) -> None:
        self.file = folder / RESULTS
        content = self.file.read_bytes() if self.file.exists() else b""
        rows, fragment = _parse(content, self.file)
        self.results = {result.key: result for result, _ in rows}
        self.measured: dict[tuple[str, int], Result] = {}  # by this run; by case and repeat
        self._lines = [(result.key, line) for result, line in rows]
        if fragment:
            with (folder / SET_ASIDE).open("ab") as aside:
                aside.write(fragment + b"\n")
            warn(f"The last line of {self.file} was incomplete. It is set aside in {SET_ASIDE}.")
        if content != b"".join(line for _, line in rows):
            self._write(self._lines)

    def add(self, result: Result, measured: bool = True) -> None:
        """Store a result, in place of an earlier try at the same case and repeat by its code."""
        key, line = result.key, result.to_json().encode() + b"\n"
        replaces = self.results.pop(key, None)
        self.results[key] = result
        if measured:
            self.measured[result.case_id, result.repeat] = result
        if replaces:
            self._write([*(old for old in self._lines if old[0] != key), (key, line)])
        else:
            self._append(line)
            self._lines.append((key, line))

    def move_files_aside(self, result: Result) -> None:
        """Before other code writes a model and a profile of the same case under their names."""
        moved: dict[str, Any] = {}
        for field, kind in ("model_file", "models/{}.npz"), ("profile_file", "profiles/{}.json"):
            usual = kind.format(result.case_id)
            if getattr(result, field) == usual and (self.file.parent / usual).is_file():
                moved[field] = kind.format(f"{result.case_id}-{digest(result.code)}")
                (self.file.parent / usual).replace(self.file.parent / moved[field])
        if moved:
            self.add(replace(result, **moved), measured=False)

    def remove(self, results: list[Result]) -> None:
        keys = {result.key for result in results}
        self._write([(key, line) for key, line in self._lines if key not in keys])
        for key in keys:
            del self.results[key]

    def _write(self, lines: list[tuple[ResultKey, bytes]]) -> None:
        write_whole(self.file, b"".join(line for _, line in lines))
        self._lines = lines

    def _append(self, content: bytes) -> None:
        with self.file.open("ab", buffering=0) as stream:
            end = stream.tell()
            try:
                while content:
                    content = content[stream.write(content) :]
                os.fsync(stream.fileno())
            except OSError:
                stream.truncate(end)
                raise
