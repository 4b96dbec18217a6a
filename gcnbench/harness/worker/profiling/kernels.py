"""For our Numba kernels, each call is timed, and each step within a pass."""

import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gcnbench.fused.forward_pass import ForwardPass
from gcnbench.fused.tiled.parameters import Parameter
from gcnbench.fused.workspace import Call
from gcnbench.harness.worker.profiling.record import Costs, Trace
from gcnbench.harness.worker.profiling.step_clocks import ClockedPass

_KERNELS = {  # what they do, and their functions' names
    "sparse product": "propagate gather",
    "dense product": "multiply multiply_pairs multiply_blocks",
    "dense product, skipping zeros": "multiply_marked",
    "weight gradient": "add_outer add_outer_pairs add_outer_blocks transpose",
    "weight gradient, skipping zeros": "add_outer_marked",
    "input gradient, skipping zeros": "add_sampled",
    "weight and input gradients": "multiply_backward",
    "finding the zeros": "mark_rows mark_columns",
    "norm, activation and dropout": "activate",
    "activation and dropout, backward": "activate_backward",
    "scaling and dropout of the input": "epilogue_rows",
    "dropout of sparse features": "drop_entries transpose_values",
    "layer norm": "standardise",
    "layer norm, backward": "layer_norm_backward",
    "batch norm, backward": "batch_norm_backward",
    "column sums, for norms and biases": "moments",
    "copying rows, with scale or bias": "combine copy_panel clear unpad pair_rows",
    "attention scores": "score",
    "attention scores, backward": "score_backward",
    "attention: softmax and weighted sum": "attend",
    "attention, backward": "receivers_backward senders_backward",
    "loss and its gradient": "cross_entropy",
    "first sparse product, ReLU and dense product": "project",
    "last sparse product, backward": "record_gradients",
    "first sparse product, backward, with Adam": "update_first",
    "Adam": "adam_step update",
}
NAMES = {kernel: name for name, kernels in _KERNELS.items() for kernel in kernels.split()}
LOSS_KERNEL = "last sparse product, loss and its gradient"  # the step of that name gathers nothing
RESTORING, BETWEEN = "logits into the graph's order", "small arrays, between passes"


def profile_kernels(network: Any, file: Path) -> Costs:
    recorder = _Recorder(getattr(network, "restore", None))
    if isinstance(network, ForwardPass):
        network.infer(recorder.run)
        recorder.lap("forward")
    else:
        network.step(recorder.lap, recorder.run)
    recorder.trace.write(file)
    return recorder.costs


class _Recorder:
    """Its trace leaves out the time between calls, which is the profiler's own."""

    def __init__(self, restore: Call | None) -> None:
        self.costs, self.trace, self._restore = Costs(), Trace(), restore
        self._now = self._lap = 0.0

    def lap(self, part: str) -> None:
        self.trace.add(part, self._lap, self._now - self._lap)
        self._lap = self._now

    def run(self, calls: list[Call]) -> Any:
        # All are prepared first, so that the threads do not fall asleep between them.
        clocked = [ClockedPass(call) if hasattr(call, "steps") else None for call in calls]
        result, times = None, []
        for call, own in zip(calls, clocked, strict=True):
            start = time.perf_counter()
            result = own.run() if own else call()
            times.append(time.perf_counter() - start)
        for call, own, seconds in zip(calls, clocked, times, strict=True):
            if own is None:
                self._add(self._name(call), seconds, _arguments(call))
                continue
            self.trace.add("pass over the tiles", self._now, seconds)
            for step, share in zip(own.steps, own.shares(), strict=True):
                self._add(NAMES.get(step.name, step.name), share * seconds, step.arguments)
        return result

    def _name(self, call: Any) -> str:
        if call is self._restore:
            return RESTORING
        function = re.sub(r"_[0-9a-f]{8}$", "", getattr(call, "func", call).__name__)
        return LOSS_KERNEL if function == "cross_entropy" else NAMES.get(function, BETWEEN)

    def _add(self, name: str, seconds: float, arguments: tuple[Any, ...]) -> None:
        size = _bytes(arguments) if arguments else None
        self.costs.add(name, seconds, size)
        self.trace.add(name, self._now, seconds, size)
        self._now += seconds


def _arguments(call: Any) -> tuple[Any, ...]:
    if isinstance(owner := getattr(call, "__self__", None), Parameter):
        return owner.value, owner.partials, owner.adam
    return getattr(call, "args", ())


def _bytes(arguments: tuple[Any, ...]) -> int:
    """Views of some columns end where their array does, and count once."""
    by_end: dict[int, int] = {}
    for array in _arrays(arguments):
        end = array.ctypes.data + array.nbytes
        by_end[end] = max(by_end.get(end, 0), array.nbytes)
    return sum(by_end.values())


def _arrays(value: Any) -> Iterator[np.ndarray]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _arrays(item)
