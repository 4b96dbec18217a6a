"""The child that runs `mlflow ui`, and ends it when the parent is gone."""

import os
import signal
import subprocess
import sys
import threading

from gcnbench.harness.process.bootstrap import Channel, on_parent_death
from gcnbench.results.tracking.places import artifact_folder
from gcnbench.results.uris import sqlite_file


def serve(channel: Channel) -> None:
    request = channel.receive()
    env = {
        **os.environ,
        "MLFLOW_BACKEND_STORE_URI": request["uri"],  # not an argument, which `ps` would show
        "MLFLOW_ARTIFACTS_DESTINATION": artifact_folder(sqlite_file(request["uri"])).as_uri(),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # saves 2 GB and half a minute
    }
    address = "--host", request["host"], "--port", str(request["port"])
    if sys.platform != "win32":
        # MLflow starts further processes. All are in our group, so we must live to end them.
        on_parent_death(0)
        threading.Thread(target=_end_group_with_parent, args=[channel], daemon=True).start()
    command = [sys.executable, "-m", "mlflow", "ui", *address, "--workers", "1"]
    subprocess.run(command, env=env, stdin=subprocess.DEVNULL, check=False)


def _end_group_with_parent(channel: Channel) -> None:
    channel.receive()
    os.killpg(0, signal.SIGKILL)
