"""Launch an epoch's kernels in one call, as a CUDA graph. This needs no Triton."""

import gc
import warnings
from collections.abc import Callable
from contextlib import suppress

import torch
from torch import Tensor

from gcnbench.base.errors import one_line

Work = Callable[[], Tensor]


class Replay:
    """Each `run` does the work once: plainly at first, and from the second time on as a graph.

    The work must launch the same kernels on the same tensors each time. If it cannot be captured,
    every run is a plain one, and `failure` says why.
    """

    def __init__(self) -> None:
        self.stream = torch.cuda.Stream()  # the default stream cannot be captured
        self.graph = torch.cuda.CUDAGraph()  # kept after a failure too: torch still points to it
        self.result: Tensor | None = None  # where the graph leaves it, once there is a graph
        self.failure: str | None = None
        self.runs = 0

    def run(self, work: Work, release: Callable[[], None] = lambda: None) -> Tensor:
        """`release` drops what one run leaves behind and the next makes anew."""
        self.runs += 1
        if self.runs == 1:
            return self._warm_up(work)
        if self.runs == 2:
            self._capture(work, release)
        if self.result is None:
            return work()
        self.graph.replay()
        return self.result

    def _warm_up(self, work: Work) -> Tensor:
        """What happens only once (compiling, Adam's state, workspaces) stays out of the graph."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):
            result = work()
        torch.cuda.synchronize()
        return result

    def _capture(self, work: Work, release: Callable[[], None]) -> None:
        """This records the kernels and runs none of them, so a failure changes no weight."""
        _give_back(release)  # the graph has a pool of its own, and cannot use what is cached
        try:
            self.result = self._record(self.graph, work)
        except RuntimeError as error:
            self.failure = one_line(error, 200)
        if self.failure:
            self.graph.reset()
            # A capture that CUDA broke off leaves torch's random numbers unusable until one ends.
            self._record(torch.cuda.CUDAGraph(), lambda: torch.zeros(1, device="cuda"))
            _give_back(release)

    def _record(self, graph: torch.cuda.CUDAGraph, work: Work) -> Tensor:
        pool = torch.cuda.graph_pool_handle()
        with torch.cuda.stream(self.stream), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the debug mode is a prototype; a graph may be empty
            graph.capture_begin(pool=pool)
            # torch now refuses to wait for the device. CUDA would refuse too, but less cleanly.
            mode = torch.cuda.get_sync_debug_mode()
            torch.cuda.set_sync_debug_mode("error")
            try:
                return work()
            finally:
                torch.cuda.set_sync_debug_mode(mode)
                try:
                    graph.capture_end()
                except RuntimeError:
                    _close(pool)
                    raise


def _give_back(release: Callable[[], None]) -> None:
    release()
    gc.collect()  # freeing an older graph during a capture would spoil it
    torch.cuda.synchronize()
    torch.cuda.empty_cache()


def _close(pool: tuple[int, int]) -> None:
    """torch leaves open the pool of a capture that CUDA broke off, and has no public way out."""
    with suppress(AttributeError, RuntimeError):
        torch._C._cuda_endAllocateToPool(torch.cuda.current_device(), pool)
        torch._C._cuda_releasePool(torch.cuda.current_device(), pool)
