"""What a child can be asked to do. Each job reads one request, and its last report has a status."""

import os
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gcnbench.case import Case
from gcnbench.errors import (
    CorruptGraph,
    Diverged,
    Incorrect,
    Unsupported,
    UsageError,
    failed_allocation,
    one_line,
)
from gcnbench.graphs.dataset import as_dataset, describe
from gcnbench.graphs.files import content_digest, load_dataset, save_dataset
from gcnbench.launch import Channel
from gcnbench.targets import load_target
from gcnbench.training import inputs as problem
from gcnbench.worker.measure import measure
from gcnbench.worker.memory import cap_allocations, volunteer_for_the_oom_killer

Report = Callable[..., None]


def job(work: Callable[[dict[str, Any], Report], None]) -> Callable[[Channel], None]:
    def run(channel: Channel) -> None:
        def report(**fields: Any) -> None:
            channel.send(**fields)
            channel.receive()  # the parent finishes its own work before we go on to time ours

        volunteer_for_the_oom_killer()
        request = channel.receive()
        sys.path.extend(request.get("import_paths", []))
        report(pid=os.getpid())
        try:
            work(request, report)
        except Exception as error:
            traceback.print_exc()
            channel.send(**_verdict(error))
        else:
            channel.send(status="ok", phase=None)

    return run


def _verdict(error: Exception) -> dict[str, Any]:
    if isinstance(error, Unsupported):
        return {"status": "unsupported", "error": one_line(str(error))}
    if isinstance(error, Incorrect):
        return {"status": "incorrect", "error": one_line(str(error))}
    if isinstance(error, Diverged):
        return {"status": "diverged", "error": one_line(str(error))}
    if isinstance(cause := failed_allocation(error), MemoryError):
        return {"status": "oom", "error": one_line(str(cause) or "an allocation failed")}
    if cause:
        return {"status": "oom", "error": one_line(cause)}
    if isinstance(error, UsageError):
        return {"status": "crashed", "error": one_line(str(error), 1000), "bad_input": True}
    if isinstance(error, CorruptGraph):
        return {"status": "crashed", "error": one_line(error), "corrupt_graph": True}
    return {"status": "crashed", "error": one_line(error)}


@job
def train(request: dict[str, Any], report: Report) -> None:
    measure(Case.from_dict(request["case"]), Path(request["graph_file"]), request["limit"], report)


@job
def make_graph(request: dict[str, Any], report: Report) -> None:
    generate = load_target(request["target"])
    cap_allocations(request["limit"])
    start = time.perf_counter()
    dataset = as_dataset(generate(**request["arguments"]))
    report(graph_seconds=time.perf_counter() - start, **describe(dataset))
    if request["identify"]:
        report(content=content_digest(dataset))
    file = Path(request["file"])
    try:
        save_dataset(dataset, file)
    except OSError as error:
        raise UsageError(
            f"cannot write the graph to {file.parent} ({one_line(error)}); free some space or set "
            "cache_dir, then run the same command with out= to resume"
        ) from error


@job
def save_arrays(request: dict[str, Any], report: Report) -> None:
    case, dataset = Case.from_dict(request["case"]), load_dataset(Path(request["graph_file"]))
    problem.save_arrays(problem.make_problem(case, dataset), Path(request["file"]))


@job
def free_gpu_memory(request: dict[str, Any], report: Report) -> None:
    from gcnbench.worker.cuda import CudaDevice

    report(free=CudaDevice(request["device"], None).limit)


@job
def count_gpus(request: dict[str, Any], report: Report) -> None:
    from gcnbench.worker.cuda import device_count

    report(gpus=device_count())
