"""Rebuild tables and figures from results.jsonl, in each folder or for all of them together."""

from pathlib import Path

from gcnbench.cli.arguments import Parser
from gcnbench.errors import UsageError
from gcnbench.harness.display import Display
from gcnbench.report.build import build_report
from gcnbench.report.study import build_study_report
from gcnbench.store import read_results, read_study


def run(words: list[str]) -> int:
    parser = Parser("report", __doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write one joint report there")
    parser.add_argument("--baseline", metavar="ENGINE", help="the engine to give speed-ups over")
    options, display = parser.parse_intermixed_args(words), Display()
    sweeps = []
    for path in options.folders:
        if not options.out and (study := read_study(path)):
            display.summary(build_study_report(study, path))
        else:
            sweeps.append(path)
    reports = {
        path if path.is_dir() else path.parent: read_results(path, display.warn) for path in sweeps
    }
    if options.out:
        reports = {options.out: [result for results in reports.values() for result in results]}
    for folder, results in reports.items():
        engines = sorted({result.engine for result in results if result.status == "ok"})
        if options.baseline and options.baseline not in engines:
            raise UsageError(f"--baseline {options.baseline}: choose from {', '.join(engines)}")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            display.summary(build_report(results, folder, options.baseline))
        except OSError as error:
            raise UsageError(
                f"cannot write to {folder}: {error.strerror}; use --out DIR"
            ) from error
    if len(reports) > 1:
        display.say("For one report on all of them, add --out DIR.")
    return 0
