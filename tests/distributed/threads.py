"""Ranks as threads of the test's process. A real rank takes seconds to start."""

import os
import queue
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import torch.distributed as dist

from gcnbench.engines.distributed.group import TorchProcessGroup
from gcnbench.harness.ranks.launcher import ON_LOOPBACK

SECONDS = 60


class Abandoned(Exception):
    """The rank that this one waits for has ended."""


class ThreadGroup(TorchProcessGroup):
    def __init__(self, rank, size, queues):
        super().__init__("cpu", rank, size)
        self.queues = queues

    def _exchange(self, value, target, source):
        self.queues[self.rank, target].put(value)
        arrived = self.queues[source, self.rank].get(timeout=SECONDS)
        if arrived is Abandoned:
            raise Abandoned
        return arrived

    def send_recv(self, outgoing, target, incoming, source):
        assert outgoing.is_contiguous() and incoming.is_contiguous()  # as Gloo demands
        arrived = self._exchange(outgoing.clone(), target, source)
        assert arrived.shape == incoming.shape
        incoming.copy_(arrived)
        self.sent_bytes += outgoing.nbytes

    def all_gather(self, value):
        values = [value] * self.size
        for target, source in self.rounds():
            values[source] = self._exchange(value, target, source)
        return values

    def all_reduce(self, tensor):
        self.sent_bytes += 2 * (self.size - 1) * tensor.nbytes // self.size
        return tensor.copy_(sum(self.all_gather(tensor.clone())))

    def barrier(self):
        self.all_gather(None)


def on_ranks(size, work, group=ThreadGroup):
    """What `work(group)` returns on each rank."""
    queues = defaultdict(queue.SimpleQueue)

    def run(rank):
        try:
            return work(group(rank, size, queues))
        except Abandoned as error:
            return error  # the other rank's error comes first
        finally:
            for other in range(size):
                queues[rank, other].put(Abandoned)

    # `DistributedDataParallel` needs a group of torch's to start. Its sums go through ours.
    with mock.patch.dict(os.environ, ON_LOOPBACK):
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        with ThreadPoolExecutor(size) as pool:
            results = list(pool.map(run, range(size)))
    finally:
        dist.destroy_process_group()
    assert not any(isinstance(result, Abandoned) for result in results)
    return results
