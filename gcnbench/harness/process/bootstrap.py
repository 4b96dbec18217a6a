"""The script that starts every child: `python bootstrap.py PARENT_PID module:function`.

It imports the gcnbench that it is part of, and nothing else from the parent's environment, so a
child can run under any interpreter. Standard input and output become a channel of JSON lines;
whatever else is printed goes to standard error.
"""

import ctypes
import importlib.util
import json
import os
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any

PR_SET_PDEATHSIG = 1


class Channel:
    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(1), "w", encoding="utf-8")
        os.dup2(2, 1)

    def send(self, **message: Any) -> None:
        print(json.dumps(message), file=self._out, flush=True)

    def receive(self) -> Any:
        """None once the parent has closed its end."""
        return json.loads(sys.stdin.readline() or "null")


def on_parent_death(signal_number: int) -> None:
    """Have Linux send us this signal, or none for 0."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal_number)


def _die_with(parent: int) -> None:
    def watch() -> None:
        import psutil

        while psutil.pid_exists(parent):
            time.sleep(1)
        os._exit(1)

    if sys.platform != "linux":
        threading.Thread(target=watch, daemon=True).start()
        return
    on_parent_death(signal.SIGKILL)
    if not Path(f"/proc/{parent}").exists() or os.getppid() == 1 != parent:
        os._exit(1)


def _import_package() -> None:
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    spec = importlib.util.spec_from_file_location("gcnbench", folder.parents[1] / "__init__.py")
    assert spec and spec.loader
    sys.modules["gcnbench"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["gcnbench"])


def _main(parent: str, target: str) -> None:
    _die_with(int(parent))
    _import_package()
    from gcnbench.base.targets import load_target

    channel, status = Channel(), 0
    try:
        load_target(target)(channel)
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # tearing down torch would take longer than a small case


if __name__ == "__main__":
    _main(*sys.argv[1:])
