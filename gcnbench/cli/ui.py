"""Start the MLflow UI on this machine's loopback address, and print a link to the runs."""

import socket
import time
from http.client import HTTPConnection, HTTPException

import psutil

from gcnbench.child import Child
from gcnbench.cli.arguments import Parser, read_tracking_keys
from gcnbench.errors import UsageError, one_line
from gcnbench.results.tracking import uris
from gcnbench.results.tracking.client import START_SECONDS, Connection, TrackingError
from gcnbench.results.tracking.defaults import choose_tracking
from gcnbench.runner.display import Display

HOST, USUAL_PORT = "127.0.0.1", 5000


def run(words: list[str]) -> int:
    parser = Parser("ui", __doc__)
    parser.add_tracking_keys()
    parser.add_argument("--port", type=int, help=f"default: {USUAL_PORT}, or any free one")
    options, display = parser.parse_intermixed_args(words), Display()
    tracking = choose_tracking(*read_tracking_keys(options.keys))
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
            page = connection.call("page")
    except TrackingError as error:
        raise UsageError(f"tracking.uri={shown} cannot be used ({error})") from error
    if page is None:
        page = "/#/experiments"
        display.warn(
            f"{shown} has no experiment {tracking.experiment!r}; the link lists the others."
        )
    if uris.is_server(uri):
        display.say(
            f"That server has its own UI: {shown.replace(uris.HIDDEN + '@', '').rstrip('/')}{page}"
        )
        return 0

    last_words = _serve(uri, port, page, display)
    if options.port is None and "address already in use" in last_words.lower():
        last_words = _serve(uri, _free_port(0), page, display)  # another server was quicker
    display.warn(f"The MLflow UI stopped: {one_line(uris.scrub(last_words[-400:], uri))}")
    return 1


def _serve(uri: str, port: int, page: str, display: Display) -> str:
    """Run the UI until it stops, and return what it printed."""
    with Child("gcnbench.results.tracking.ui_server:serve", env=uris.QUIET_MLFLOW) as server:
        server.send({"uri": uris.for_mlflow(uri), "host": HOST, "port": port})
        deadline = time.monotonic() + START_SECONDS
        while server.process.poll() is None and time.monotonic() < deadline:
            if _listens(server.process.pid, port) and _answers(port):
                display.say(f"MLflow is at http://{HOST}:{port}{page}")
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
