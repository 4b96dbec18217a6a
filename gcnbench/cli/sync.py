"""Log the stored results that MLflow lacks, once each, and attach the figures."""

import os
from pathlib import Path

from gcnbench.cli.arguments import Parser, read_tracking
from gcnbench.errors import UsageError
from gcnbench.harness.display import Display
from gcnbench.harness.session import locked
from gcnbench.harness.tracking.client import Connection, TrackingError
from gcnbench.harness.tracking.uris import HIDDEN, redact
from gcnbench.store import STUDY, read_results, read_study

ATTACHED = ("*.png", "*.svg", "results.csv", "report.md", "report.html", STUDY)


def run(words: list[str]) -> int:
    parser = Parser("sync", __doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_tracking_keys()
    options, display = parser.parse_args(words), Display()
    study = read_study(options.folder)
    results = [] if study else read_results(options.folder, display.warn)
    folder = options.folder if options.folder.is_dir() else options.folder.parent
    used = (study["configs"][0] if study else results[-1].config).get("tracking", {})
    uri = os.environ.get("MLFLOW_TRACKING_URI") or used.get("uri")
    tracking = read_tracking(options.keys, uri, used.get("experiment"))
    if HIDDEN in tracking.uri:
        raise UsageError(
            f"tracking.uri={tracking.uri}: credentials are never stored; give it whole"
        )
    try:
        with locked(folder, needed=False), Connection(tracking, display.warn) as connection:
            files = [file for kind in ATTACHED for file in folder.glob(kind)]
            logged = connection.log_study(study, files) if study else connection.log(results)
            connection.attach(results, files)
    except TrackingError as error:
        raise UsageError(
            f"tracking.uri={redact(tracking.uri)} cannot be used ({error}); mend it or name another"
        ) from error
    display.say(f"Logged {logged:d} of {len(results) or 1} results to {redact(tracking.uri)}.")
    return 0
