"""Rebuild tables and figures from results.jsonl, in each folder or for all of them together."""

import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gcnbench.base.errors import UsageError
from gcnbench.harness.runner.display import Display
from gcnbench.results.analysis.subset import subset
from gcnbench.results.identity import digest
from gcnbench.results.record import Result
from gcnbench.results.report.export import ALWAYS, FORMATS
from gcnbench.results.report.study import build_study_report
from gcnbench.results.report.sweep import build_report, holds_full_report
from gcnbench.results.store import read_results, read_study

LONGEST_NAME = 80


def run(options: Namespace) -> int:
    display, formats = Display(), _formats(options.format)
    reports: dict[Path, list[Result]] = {}
    for path in options.folders:
        if not options.out and (study := read_study(path)):
            if options.x or options.only:
                raise UsageError(f"{path} holds a study, and --x and --only are for sweeps")
            with _writing_to(path, "copy the study to a writable folder"):
                report = build_study_report(study, path, formats)
            display.summary(report)
        else:
            results = read_results(path, display.warn)
            folder = options.out or (path if path.is_dir() else path.parent)
            reports.setdefault(folder, []).extend(results)
    for folder, results in reports.items():
        shown = subset(results, options.only)
        engines = sorted({result.engine for result in shown if result.status == "ok"})
        if options.baseline is not None and options.baseline not in engines:
            choice = f"choose from {', '.join(engines)}" if engines else "no case has finished"
            raise UsageError(f"--baseline {options.baseline}: {choice}")
        with _writing_to(folder, "name a writable folder with --out DIR"):
            place = _folder_for(folder, options)
            place.mkdir(parents=True, exist_ok=True)
            report = build_report(
                results, place, options.baseline, x=options.x, only=options.only, formats=formats
            )
        display.summary(report)
    if len(reports) > 1:
        display.say("For one report on all of them, add --out DIR.")
    return 0


def _folder_for(folder: Path, options: Namespace) -> Path:
    """A report on some of the rows keeps out of the way of the one on all of them."""
    taken = not options.out or (folder / "results.jsonl").exists() or holds_full_report(folder)
    if not (options.only and taken):
        return folder
    name = re.sub(r"[^\w.]+", "-", " ".join(["only", *sorted(options.only)])).rstrip("-.")
    return folder / (name if len(name.encode()) <= LONGEST_NAME else f"only-{digest(name)}")


def _formats(listed: str) -> list[str]:
    formats = listed.lower().replace(",", " ").split()
    if unknown := [name for name in formats if name not in FORMATS + ALWAYS]:
        raise UsageError(f"--format {unknown[0]}: give pdf, tex or pdf,tex")
    return formats


@contextmanager
def _writing_to(folder: Path, remedy: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"cannot write to {folder}: {cause}; {remedy}") from error
