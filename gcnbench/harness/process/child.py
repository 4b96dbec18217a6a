"""A child process that exchanges JSON lines with us and never outlives us."""

import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

from gcnbench.base.folders import stand_in_home
from gcnbench.harness.process import bootstrap

LOG_BYTES = 2**20


class Child:
    def __init__(
        self, target: str, python: str | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (closed in __exit__)
        interpreter = python or sys.executable, "-X", "faulthandler"
        self.process = subprocess.Popen(
            [*interpreter, bootstrap.__file__, str(os.getpid()), target],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, **stand_in_home(), **(env or {})},
            start_new_session=True,  # Ctrl-C reaches only us, and we end the child in order
        )
        self._messages: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                # An interpreter may print before the channel is set up.
                with suppress(ValueError):
                    if isinstance(message := json.loads(line), dict):
                        self._messages.put(message)
        self._messages.put(None)

    def send(self, message: Any) -> None:
        assert self.process.stdin
        with suppress(OSError):  # `receive` reports a child that has died
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()

    def receive(self, seconds: float) -> dict[str, Any] | None:
        """The next message, or None once the child has ended. Raises TimeoutError."""
        ended = self.process.poll() is not None
        try:
            return self._messages.get(timeout=max(seconds, 1) if ended else seconds)
        except queue.Empty:
            if ended:  # a process of its own still holds the pipe
                return None
            raise TimeoutError from None

    def log(self) -> str:
        """The end of what the child printed."""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - LOG_BYTES))
        return self._log.read().decode(errors="replace")

    def stop(self) -> None:
        """Kill the child, and whatever it started."""
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self.process.kill()
            else:
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._log.close()
        with suppress(OSError):
            assert self.process.stdin
            self.process.stdin.close()
