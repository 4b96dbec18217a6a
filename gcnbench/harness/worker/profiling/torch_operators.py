"""For engines on torch, each outermost operator is an operation, with all that it calls.

The innermost ones would hide what was asked for: sparse and dense products both end in `addmm`.
"""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile, record_function

from gcnbench.harness.worker.profiling.record import Costs
from gcnbench.training.group import EXCHANGE

EPOCH = "epoch"
COMPILED = "kernels made by torch.compile"
_REPLICA = "DistributedDataParallel.forward"  # it spans the whole model
_BACKWARD = "autograd::engine::evaluate_function: "
_COMPILED_REGIONS = "Torch-Compiled", "TorchDynamo", "Compiled", "AOTDispatcher", "Pregraph", "##"
_NAMES = {  # of our own autograd functions
    "Product": "sparse product",
    "gcnbench::product": "sparse product",
    "ProductBackward": "sparse product, backward",
    "WidenedProduct": "dense product",
    "WidenedProductBackward": "dense product, backward",
    "_Attention": "attention",
    "_AttentionBackward": "attention, backward",
    "gcnbench::attention": "attention",
    **dict.fromkeys(["_AtSenders", "_WeightedSum"], "attention"),
    **dict.fromkeys(["_AtSendersBackward", "_WeightedSumBackward"], "attention, backward"),
    "_Normalised": "batch norm",
    "_NormalisedBackward": "batch norm, backward",
    "_ActivatedDropout": "activation and dropout",
    "_ActivatedDropoutBackward": "activation and dropout, backward",
}
_OUR_LAYERS = "convolve", "attend", "activate"  # NumPy allocates for them, unseen by torch


def profile_torch(epoch: Callable[[], object], device: str, file: Path) -> Costs:
    on_gpu = device != "cpu"
    activities = [ProfilerActivity.CPU, *[ProfilerActivity.CUDA] * on_gpu]
    with record_function(EPOCH):  # its first use takes milliseconds, which the epoch would get
        pass
    with profile(activities=activities, profile_memory=True) as profiler, record_function(EPOCH):
        epoch()
        if on_gpu:
            torch.cuda.synchronize(device)
    profiler.export_chrome_trace(str(file))
    if not file.is_file():  # torch only logs it
        raise OSError(f"torch could not write {file}")
    events = list(profiler.events() or ())
    return _on_gpu(events) if on_gpu else _on_cpu(events)


def _on_cpu(events: list[Any]) -> Costs:
    costs = Costs()

    def add_within(region: Any, name: str, calls: int = 1) -> None:
        costs.add(name, 1e-6 * region.self_cpu_time_total, calls=calls)
        for event in region.cpu_children:
            if _is_region(event):
                add_within(event, COMPILED, calls=int(name != COMPILED))  # one call nests several
            elif event.name == _REPLICA:
                add_within(event, name, calls=0)
            else:
                waits = [own.cpu_time_total for own in _family(event)[1:] if own.name == EXCHANGE]
                for microseconds in waits:
                    costs.add(EXCHANGE, 1e-6 * microseconds)
                seconds = 1e-6 * (event.cpu_time_total - sum(waits))
                costs.add(_name(event), seconds, _allocated(event, "cpu"))

    add_within(next(event for event in events if event.name == EPOCH), "outside torch's operators")
    return costs


def _on_gpu(events: list[Any]) -> Costs:
    """The device's time. A kernel that no operator launched goes by its own name: that is so for
    Triton's, and for all in a CUDA graph."""
    costs, claimed = Costs(), Counter[tuple[str, float]]()

    def add(event: Any) -> None:
        if _is_region(event) or event.name == _REPLICA:
            for child in event.cpu_children:
                add(child)
        elif kernels := [kernel for own in _family(event) for kernel in own.kernels]:
            seconds = 1e-6 * sum(kernel.duration for kernel in kernels)
            costs.add(_name(event), seconds, _allocated(event, "device"))
            claimed.update((kernel.name, kernel.duration) for kernel in kernels)

    for event in events:  # the backward pass has a thread of its own
        if event.device_type == DeviceType.CPU and event.cpu_parent is None:
            add(event)
    on_host = {event.name for event in events if event.device_type == DeviceType.CPU}
    launched = Counter(
        (event.name, event.time_range.elapsed_us())
        for event in events
        if event.device_type == DeviceType.CUDA and event.name not in on_host  # as a label is
    )
    for (name, microseconds), calls in (launched - claimed).items():
        costs.add(name[:120], 1e-6 * microseconds * calls, calls=calls)
    return costs


def _is_region(event: Any) -> bool:
    return event.name == EPOCH or event.name.removeprefix(_BACKWARD).startswith(_COMPILED_REGIONS)


def _name(event: Any) -> str:
    name = event.name.removeprefix(_BACKWARD)
    if name.startswith("GeneratedBackwardFor_gcnbench_"):
        name = f"gcnbench::{name.split('_')[2]}" + ", backward" * name.endswith("Backward")
    return _NAMES.get(name, name)


def _allocated(event: Any, side: str) -> int | None:
    """Without subtracting what it freed."""
    if _name(event).removeprefix("gcnbench::").startswith(_OUR_LAYERS):
        return None
    return sum(max(_own_bytes(own, side), 0) for own in _family(event))


def _own_bytes(event: Any, side: str) -> int:
    name = f"self_{side}_memory_usage"
    return getattr(event, name) if hasattr(event, name) else event.self_cuda_memory_usage  # < 2.4


def _family(event: Any) -> list[Any]:
    return [event, *(own for child in event.cpu_children for own in _family(child))]
