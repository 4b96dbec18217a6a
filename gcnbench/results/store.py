"""results.jsonl: reading it, and adding to it so that no finished result can be lost."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gcnbench.atomic import write_whole
from gcnbench.errors import UsageError
from gcnbench.result import Result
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
    return study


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
        if fragment:
            with (folder / SET_ASIDE).open("ab") as aside:
                aside.write(fragment + b"\n")
            write_whole(self.file, content[: content.rindex(fragment)])
            warn(f"The last line of {self.file} was incomplete. It is set aside in {SET_ASIDE}.")
        elif content and not content.endswith(b"\n"):
            self._append(b"\n")

    def add(self, result: Result) -> None:
        """Store a result, in place of an earlier try at the same case and repeat."""
        line = result.to_json().encode() + b"\n"
        replaces = self.results.pop(result.key, None)
        self.results[result.key] = result
        if replaces:
            write_whole(self.file, self._lines_without([result]) + line)
        else:
            self._append(line)

    def remove(self, results: list[Result]) -> None:
        write_whole(self.file, self._lines_without(results))
        for result in results:
            del self.results[result.key]

    def _lines_without(self, results: list[Result]) -> bytes:
        """The others stay as they were written, with any fields of a later release."""
        keys = {result.key for result in results}
        lines = [line for line in self.file.read_bytes().splitlines(True) if line.strip()]
        return b"".join(one for one in lines if Result.from_dict(json.loads(one)).key not in keys)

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
