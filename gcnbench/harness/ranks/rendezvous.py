"""torchrun's key-value store, through which the machines' harnesses talk, with a heartbeat."""

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from gcnbench.base.errors import one_line

POLL_SECONDS, HEARTBEAT_SECONDS = 0.2, 1
SILENCE_SECONDS = 10
START_SECONDS = 300  # loading torch from a busy network file system


class MachineLost(Exception):
    """Another machine's harness has ended, or cannot be reached."""


class RendezvousStore:
    """This machine's connection to the store, and its place among the others."""

    def __init__(self) -> None:
        # Only now, since the processes of torchrun that leave at once need not load torch.
        from torch.distributed import PrefixStore, TCPStore

        env = os.environ
        self.machine, self.machines = int(env["GROUP_RANK"]), int(env["GROUP_WORLD_SIZE"])
        first, self.world_size = int(env["RANK"]), int(env["WORLD_SIZE"])
        self.ranks = range(first, first + int(env["LOCAL_WORLD_SIZE"]))
        self._host, self._port = env["MASTER_ADDR"], int(env["MASTER_PORT"])
        self._prefix = f"gcnbench/{env.get('TORCHELASTIC_RESTART_COUNT', 0)}"
        serves = not self.machine and env.get("TORCHELASTIC_USE_AGENT_STORE") != "True"
        store = TCPStore(self._host, self._port, is_master=serves, wait_for_workers=False)
        self._store = PrefixStore(self._prefix, store)
        # The leader listens for every follower, and they for the leader.
        others = [0] if self.machine else range(1, self.machines)
        self._last_heartbeat = dict.fromkeys(others, (0, time.monotonic()))
        threading.Thread(target=self._send_heartbeats, daemon=True).start()

    def address(self, prefix: str) -> dict[str, Any]:
        """Of a part of the store, for other processes to connect to."""
        return {"host": self._host, "port": self._port, "prefix": f"{self._prefix}/{prefix}"}

    def set(self, key: str, value: Any = None) -> None:
        with self._reaching():
            self._store.set(key, json.dumps(value))

    def has(self, key: str) -> bool:
        """Raises MachineLost if it is not there and a machine has fallen silent."""
        with self._reaching():
            if self._store.check([key]):
                return True
            for machine, (before, when) in self._last_heartbeat.items():
                if (count := self._store.add(f"heartbeat/{machine}", 0)) > before:
                    self._last_heartbeat[machine] = count, time.monotonic()
                elif time.monotonic() - when > (SILENCE_SECONDS if count else START_SECONDS):
                    raise MachineLost(f"machine {machine} has stopped answering")
        return False

    def get(self, key: str) -> Any:
        """Waits for as long as the other machines live."""
        while not self.has(key):
            time.sleep(POLL_SECONDS)
        with self._reaching():
            return json.loads(self._store.get(key))

    def _send_heartbeats(self) -> None:
        with suppress(RuntimeError):
            while True:
                self._store.add(f"heartbeat/{self.machine}", 1)
                time.sleep(HEARTBEAT_SECONDS)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise MachineLost(f"{self._host} cannot be reached: {one_line(error, 200)}") from error
