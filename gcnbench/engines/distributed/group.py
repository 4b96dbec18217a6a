"""The ranks of one case, on `torch.distributed`. All their exchanges go through here."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.futures import Future
from torch.nn.parallel import DistributedDataParallel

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

    def replica(self, module: nn.Module, divided: Iterable[Tensor]) -> nn.Module:
        """The module, whose backward pass sums the gradients of all ranks, but for the `divided`
        parameters. Its buffers have to stay the same on all ranks by themselves."""
        parameters, own = dict(module.named_parameters()), set(divided)
        if self.size == 1 or len(own) == len(parameters):
            return module
        ignored = [name for name, parameter in parameters.items() if parameter in own]
        ignored += dict(module.named_buffers())
        DistributedDataParallel._set_params_and_buffers_to_ignore_for_model(module, ignored)
        with self._waiting():
            replica = DistributedDataParallel(module, gradient_as_bucket_view=True)
        replica.register_comm_hook(self, _sum_bucket)
        return replica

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

    def all_reduce(self, tensor: Tensor) -> Tensor:
        """Replace it with its sum over the ranks. The bytes are counted as a ring sends them."""
        if self.size > 1:
            with self._waiting():
                dist.all_reduce(tensor)
            self.sent_bytes += 2 * (self.size - 1) * tensor.nbytes // self.size
        return tensor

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


def _sum_bucket(group: Any, bucket: dist.GradBucket) -> Future[Tensor]:
    """torch's own hook would take the mean, and would count neither bytes nor waiting."""
    summed: Future[Tensor] = Future()
    summed.set_result(group.all_reduce(bucket.buffer()))
    return summed
