"""The commands for MLflow: `sync` logs what it lacks, and `ui` starts it and prints a link."""

import shlex
import socket
import time
from argparse import Namespace
from collections.abc import Callable
from http.client import HTTPConnection, HTTPException

import psutil

from gcnbench.base.errors import UsageError, one_line
from gcnbench.harness.config.overrides import split_override
from gcnbench.harness.process.child import Child
from gcnbench.harness.runner.display import Display
from gcnbench.harness.runner.session import locked
from gcnbench.results import uris
from gcnbench.results.report.output import our_files
from gcnbench.results.store import STUDY, read_results, read_study
from gcnbench.results.tracking.connection import (
    QUIET_MLFLOW,
    START_SECONDS,
    Connection,
    TrackingError,
)
from gcnbench.results.tracking.sync import current_report, tracking_of

HOST, USUAL_PORT = "127.0.0.1", 5000


def _tracking_keys(overrides: list[str]) -> tuple[str | None, str | None]:
    """The URI and the experiment, where they are given."""
    values: dict[str, str | None] = {"tracking.uri": None, "tracking.experiment": None}
    for word in overrides:
        key, value = split_override(word) if "=" in word else (uris.redact(word), "")
        if key not in values or not value:
            raise UsageError(f"{key}: give tracking.uri=URI or tracking.experiment=NAME")
        values[key] = value
    return values["tracking.uri"], values["tracking.experiment"]


def sync(options: Namespace) -> int:
    display, study = Display(), read_study(options.folder)
    results = [] if study else read_results(options.folder, display.warn)
    folder = options.folder if options.folder.is_dir() else options.folder.parent
    config = study["configs"][0] if study else results[-1].config
    identity = study["id"] if study else results[-1].sweep_id
    keys = _tracking_keys(options.overrides)
    with locked(folder, needed=False):
        tracking = tracking_of(folder, config, identity, keys, display.warn)
        shown, file = uris.redact(tracking.uri), uris.sqlite_file(tracking.uri)
        store = f"a new store, {shown}" if file and not file.exists() else shown
        try:
            with Connection(tracking, display.warn, folder) as connection:
                if study:
                    files = [*our_files(folder), folder / STUDY]
                    logged, names = int(connection.log_study(study, files)), []
                else:
                    logged = connection.log(results)
                    with current_report(folder, results) as files:
                        names = connection.attach(results, files)
        except TrackingError as error:
            raise UsageError(
                f"tracking.uri={shown} cannot be used ({error}); mend it or name another"
            ) from error
    display.say(f"Logged {logged:d} of {len(results) or 1} results to {store}.")
    for name in names:
        display.say(f"There, this sweep is named {name}.")
    if connection.refused:
        raise UsageError(f"{shown} refused {connection.refused} of them; mend the cause above")
    return 0


def ui(options: Namespace) -> int:
    display, tracking = Display(), uris.choose_tracking(*_tracking_keys(options.overrides))
    uri, shown = tracking.uri, uris.redact(tracking.uri)
    if (file := uris.sqlite_file(uri)) and not file.exists():
        raise UsageError(
            f"tracking.uri={shown}: no store at {file.absolute()}; run a sweep first, change to "
            "the folder that you ran it from, or name its store"
        )
    if uris.is_databricks(uri):
        display.say("Databricks has its own UI: open Experiments in your workspace.")
        return 0
    port = _free_port(options.port)
    try:
        with Connection(tracking, display.warn) as connection:
            page, guide = connection.call("page"), connection.call("guide")
    except TrackingError as error:
        raise UsageError(f"tracking.uri={shown} cannot be used ({error})") from error
    if page is None:
        page = "/#/experiments"
        display.warn(
            f"{shown} has no experiment {tracking.experiment!r}; the link lists the others."
        )
    if folder := guide.get("unnested"):
        display.warn(
            "These runs are not yet grouped by sweep. Sync each sweep's folder once, as in: "
            + shlex.join(["gcnbench", "sync", folder])
        )

    def announce(opening: str, address: str) -> None:
        display.say(f"{opening} {address}{page}")
        if "newest" in guide:
            display.say(f"That link opens the newest sweep, {guide['newest']}.")
            display.say(f"All sweeps: {address}{guide['sweeps']}")

    if uris.is_server(uri):
        announce("That server has its own UI:", shown.replace(uris.HIDDEN + "@", "").rstrip("/"))
        return 0

    last_words = _serve(uri, port, announce, display)
    if options.port is None and "address already in use" in last_words.lower():
        last_words = _serve(uri, _free_port(0), announce, display)  # another server was quicker
    display.warn(f"The MLflow UI stopped: {one_line(uris.scrub(last_words[-400:], uri))}")
    return 1


def _serve(uri: str, port: int, announce: Callable[[str, str], None], display: Display) -> str:
    """Run the UI until it stops, and return what it printed."""
    with Child("gcnbench.results.tracking.ui_server:serve", env=QUIET_MLFLOW) as server:
        server.send({"uri": uris.for_mlflow(uri), "host": HOST, "port": port})
        deadline = time.monotonic() + START_SECONDS
        while server.process.poll() is None and time.monotonic() < deadline:
            if _listens(server.process.pid, port) and _answers(port):
                announce("MLflow is at", f"http://{HOST}:{port}")
                display.say("Press Ctrl-C to stop it.")
                server.process.wait()
            time.sleep(0.2)
        return server.log()


def _listens(pid: int, port: int) -> bool:
    """Whether the port is ours: another store's UI would answer there just as well."""
    try:
        processes = psutil.Process(pid).children(recursive=True)
        sockets = [found for process in processes for found in process.net_connections("tcp")]
    except psutil.Error:
        return False
    return any(found.status == psutil.CONN_LISTEN and found.laddr.port == port for found in sockets)


def _free_port(asked: int | None) -> int:
    for port in (USUAL_PORT, 0) if asked is None else (asked,):
        try:
            with socket.create_server((HOST, port)) as probe:
                return probe.getsockname()[1]
        except (OSError, OverflowError):
            continue
    raise UsageError(f"--port {asked} is taken or not allowed; choose another, or leave it out")


def _answers(port: int) -> bool:
    connection = HTTPConnection(HOST, port, timeout=2)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()
