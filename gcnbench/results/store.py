"""results.jsonl: reading it, and adding to it so that no finished result can be lost."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from gcnbench.base.atomic import write_whole
from gcnbench.base.errors import UsageError
from gcnbench.harness.case import digest
from gcnbench.results.record import Result
from gcnbench.results.secrets import hide_in_row, hide_in_study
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
        results, fragment = _parse(file.read_bytes(), file)
    except OSError as error:
        is_study = isinstance(error, FileNotFoundError) and os.path.isfile(path / STUDY)
        cause = "the folder holds a study" if is_study else error.strerror
        raise UsageError(
            f"cannot read {file}: {cause}; name the folder that a sweep wrote to"
        ) from error
    if fragment:
        warn(f"The last line of {file} is incomplete and was left out.")
    if not results:
        raise UsageError(f"{file} holds no results; run the sweep again to fill it")
    return results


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
    return hide_in_study(study)


def _parse(content: bytes, file: Path) -> tuple[list[Result], bytes]:
    """The results, and a last line that was cut short."""
    lines = content.split(b"\n")
    results = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            results.append(parse_result(json.loads(line)))
        except UsageError as error:
            raise UsageError(f"{file}, line {number}: {error}") from None
        except (ValueError, RecursionError):
            if not b"".join(lines[number:]).strip():
                return results, line
            raise UsageError(f"{file}, line {number}: not JSON; mend or remove that line") from None
    return results, b""


class ResultStore:
    """The one writer of a folder's results. The caller holds the folder's lock."""

    def __init__(self, folder: Path, warn: Warn) -> None:
        self.file = folder / RESULTS
        content = self.file.read_bytes() if self.file.exists() else b""
        results, fragment = _parse(content, self.file)
        self.results = {result.key: result for result in results}
        self.measured: dict[tuple[str, int], Result] = {}  # by this run; by case and repeat
        if fragment:
            with (folder / SET_ASIDE).open("ab") as aside:
                aside.write(fragment + b"\n")
            write_whole(self.file, content[: content.rindex(fragment)])
            warn(f"The last line of {self.file} was incomplete. It is set aside in {SET_ASIDE}.")
        elif content and not content.endswith(b"\n"):
            self._append(b"\n")
        if results:
            self._hide_secrets()

    def _hide_secrets(self) -> None:
        """Those that release 0.1.0 stored. Other lines stay as they were written."""

        def shown(line: bytes) -> bytes:
            row = json.loads(line)
            return line if (own := hide_in_row(row)) == row else json.dumps(own).encode() + b"\n"

        lines = self._lines()
        if (without := list(map(shown, lines))) != lines:
            write_whole(self.file, b"".join(without))

    def add(self, result: Result, measured: bool = True) -> None:
        """Store a result, in place of an earlier try at the same case and repeat by its code."""
        line = result.to_json().encode() + b"\n"
        replaces = self.results.pop(result.key, None)
        self.results[result.key] = result
        if measured:
            self.measured[result.case_id, result.repeat] = result
        if replaces:
            write_whole(self.file, self._lines_without([result]) + line)
        else:
            self._append(line)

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
        write_whole(self.file, self._lines_without(results))
        for result in results:
            del self.results[result.key]

    def _lines_without(self, results: list[Result]) -> bytes:
        """The others stay as they were written, with any fields of a later release."""
        keys = {result.key for result in results}
        lines = self._lines()
        return b"".join(one for one in lines if Result.from_dict(json.loads(one)).key not in keys)

    def _lines(self) -> list[bytes]:
        return [line for line in self.file.read_bytes().splitlines(True) if line.strip()]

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
