"""Log the stored results that MLflow lacks, once each, and attach the figures."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from gcnbench.cli.arguments import Parser, read_tracking_keys
from gcnbench.errors import UsageError
from gcnbench.results.report.output import listed_files
from gcnbench.results.store import STUDY, read_results, read_study
from gcnbench.results.tracking.client import Connection, TrackingError
from gcnbench.results.tracking.defaults import Tracking, choose_tracking
from gcnbench.results.tracking.store_location import find_store, note_store
from gcnbench.results.tracking.uris import HIDDEN, redact, sqlite_file, with_file
from gcnbench.runner.display import Display
from gcnbench.runner.session import locked

UNLISTED = ("*.png", "*.svg", "results.csv", "report.md", "report.html")


def run(words: list[str]) -> int:
    parser = Parser("sync", __doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_tracking_keys()
    options, display = parser.parse_args(words), Display()
    study = read_study(options.folder)
    results = [] if study else read_results(options.folder, display.warn)
    folder = options.folder if options.folder.is_dir() else options.folder.parent
    config = study["configs"][0] if study else results[-1].config
    used = config.get("tracking", {})
    earlier = Tracking(used.get("uri", ""), used.get("experiment"), used.get("experiment_id"))
    uri, experiment = read_tracking_keys(options.keys)
    tracking = choose_tracking(uri, experiment, earlier)
    if HIDDEN in tracking.uri:
        raise UsageError(
            f"tracking.uri={tracking.uri}: credentials are never stored; give it whole"
        )
    with locked(folder, needed=False):
        file = sqlite_file(tracking.uri)
        if file and not file.is_absolute() and not uri and tracking.uri == earlier.uri:
            identity = study["id"] if study else results[-1].sweep_id
            file = _sweeps_store(folder, file, config, identity, display)
            note_store(folder, file)
            tracking = replace(tracking, uri=with_file(tracking.uri, file))
        shown = redact(tracking.uri)
        store = f"a new store, {shown}" if file and not file.exists() else shown
        try:
            with Connection(tracking, display.warn, folder) as connection:
                files = _report_files(folder) + [folder / STUDY] * bool(study)
                logged = connection.log_study(study, files) if study else connection.log(results)
                connection.attach(results, files)
        except TrackingError as error:
            raise UsageError(
                f"tracking.uri={shown} cannot be used ({error}); mend it or name another"
            ) from error
    display.say(f"Logged {logged:d} of {len(results) or 1} results to {store}.")
    if connection.refused:
        raise UsageError(f"{shown} refused {connection.refused} of them; mend the cause above")
    return 0


def _sweeps_store(
    folder: Path, file: Path, config: dict[str, Any], identity: str, display: Display
) -> Path:
    """`file` is relative to the folder that the sweep ran from, which need not be this one."""
    if found := find_store(folder, file, str(config.get("out")), identity):
        return found
    if config["tracking"].get("enabled"):
        lost = f"{folder} was logged to {file} in the folder that it ran from, which is not found"
        if not file.exists():
            raise UsageError(
                f"{lost}; name that store with tracking.uri=sqlite:///PATH, or start a new one "
                f"here with tracking.uri={config['tracking']['uri']}"
            )
        display.warn(f"{lost}. Using the store in the working folder.")
    return file.resolve()


def _report_files(folder: Path) -> list[Path]:
    return listed_files(folder) or [file for kind in UNLISTED for file in folder.glob(kind)]
