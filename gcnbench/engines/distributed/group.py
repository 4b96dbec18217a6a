"""The ranks of one case, on `torch.distributed`. All their exchanges go through here."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from gcnbench.base.arrays import aligned_zeros
from gcnbench.harness.process.outcome import ExchangeFailed
from gcnbench.training.group import ProcessGroup

T = TypeVar("T")


class TorchProcessGroup(ProcessGroup):
    """It also exchanges tensors, and counts their bytes. A group of one opens no socket."""

    def __init__(self, device: str, rank: int = 0, size: int = 1) -> None:
        self.device, self.rank, self.size = torch.device(device), rank, size

    def join(self, store: dist.Store, timeout: timedelta) -> None:
        backend = "nccl" if self.device.type == "cuda" else "gloo"
        with self._waiting():
            dist.init_process_group(
                backend, store=store, rank=self.rank, world_size=self.size, timeout=timeout
            )

    def tensor(self, array: np.ndarray) -> Tensor:
        """On this rank's device. On the CPU it shares the array's memory."""
        return torch.from_numpy(array).to(self.device)

    def zeros(self, *shape: int) -> Tensor:
        if self.device.type == "cpu":
            return torch.from_numpy(aligned_zeros(*shape))
        return torch.zeros(shape, device=self.device)

    def rounds(self) -> list[tuple[int, int]]:
        """Whom to send to and whom to receive from, so that every rank is busy in every round."""
        shifts = range(1, self.size)
        return [((self.rank + k) % self.size, (self.rank - k) % self.size) for k in shifts]

    def send_recv(self, outgoing: Tensor, target: int, incoming: Tensor, source: int) -> None:
        """One round. Both ends know the sizes, so an empty message is not sent."""
        both = (dist.isend, outgoing, target), (dist.irecv, incoming, source)
        if transfers := [dist.P2POp(*transfer) for transfer in both if transfer[1].numel()]:
            with self._waiting():
                for request in dist.batch_isend_irecv(transfers):
                    request.wait()
            self.sent_bytes += outgoing.nbytes

    def all_reduce(self, tensor: Tensor) -> None:
        """Replace it with its sum over the ranks. The bytes are counted as a ring sends them."""
        if self.size > 1:
            with self._waiting():
                dist.all_reduce(tensor)
            self.sent_bytes += 2 * (self.size - 1) * tensor.nbytes // self.size

    def all_gather(self, value: T) -> list[T]:
        """Every rank's value. It is for setting up and evaluating, so its bytes are not counted."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            with self._waiting():
                dist.all_gather_object(values, value)
        return values

    def barrier(self) -> None:
        if self.size > 1:
            with self._waiting():
                dist.barrier()

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        self._finish_queued_work()
        start = time.perf_counter()
        try:
            yield
        except RuntimeError as error:
            raise ExchangeFailed(str(error)) from error
        self._finish_queued_work()
        self.waited_seconds += time.perf_counter() - start

    def _finish_queued_work(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
