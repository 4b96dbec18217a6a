"""Ranks as threads of the test's process. A real rank takes seconds to start."""

import queue
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from gcnbench.engines.distributed.group import TorchProcessGroup

SECONDS = 120


class ThreadGroup(TorchProcessGroup):
    """Only one rank runs at a time, since Numba's own threads cannot serve several callers."""

    def __init__(self, rank, size, queues, turn):
        super().__init__("cpu", rank, size)
        self.queues, self.turn = queues, turn

    def _exchange(self, value, target, source):
        self.queues[self.rank, target].put(value)
        incoming = self.queues[source, self.rank]
        self.turn.release()
        try:
            return incoming.get(timeout=SECONDS)
        finally:
            self.turn.acquire()

    def send_recv(self, outgoing, target, incoming, source):
        incoming.copy_(self._exchange(outgoing.clone(), target, source))

    def all_gather(self, value):
        values = [value] * self.size
        for target, source in self.rounds():
            values[source] = self._exchange(value, target, source)
        return values

    def all_reduce(self, tensor):
        tensor.copy_(sum(self.all_gather(tensor.clone())))

    def barrier(self):
        self.all_gather(None)


def on_ranks(size, work):
    """What `work(group)` returns on each rank."""
    queues, turn = defaultdict(queue.SimpleQueue), threading.Lock()

    def run(rank):
        with turn:
            return work(ThreadGroup(rank, size, queues, turn))

    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(run, range(size)))
