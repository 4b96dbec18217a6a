"""What a child can be asked to do. Each job reads one request, and ends by sending its outcome."""

import os
import shutil
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gcnbench.base.atomic import replacing
from gcnbench.base.errors import one_line
from gcnbench.base.progress import showing
from gcnbench.base.resources import usable_cores
from gcnbench.base.targets import load_target
from gcnbench.base.units import format_bytes
from gcnbench.graphs.dataset import as_dataset, describe
from gcnbench.graphs.encoding import encoding_of
from gcnbench.graphs.files import content_digest, encoding_digest, load_dataset, save_dataset
from gcnbench.graphs.spool import HELD_BYTES, no_room, spilling
from gcnbench.harness.case import Case
from gcnbench.harness.process.bootstrap import Channel
from gcnbench.harness.process.outcome import Outcome
from gcnbench.harness.worker.measure import measure
from gcnbench.harness.worker.memory import volunteer_for_the_oom_killer
from gcnbench.harness.worker.own_model import showing_their_line
from gcnbench.results.identity import digest
from gcnbench.training import inputs as problem
from gcnbench.training.group import SINGLE_PROCESS

Report = Callable[..., None]


def job(work: Callable[[dict[str, Any], Report], None]) -> Callable[[Channel], None]:
    """`work(request, report)` calls `report(**fields)` with what it knows so far. It fails by
    raising, and the exception's class gives the cause: see `Outcome.from_exception`."""

    def run(channel: Channel) -> None:
        phase = None

        def report(**fields: Any) -> None:
            nonlocal phase
            phase = fields.get("phase", phase)
            channel.send(**fields)
            channel.receive()  # the parent finishes its own work before we go on to time ours

        def show(text: str) -> None:
            if phase not in ("train", "profile"):  # an epoch must not wait for the parent
                report(progress=text)

        volunteer_for_the_oom_killer()
        request = channel.receive()
        sys.path.extend(request.get("import_paths", []))
        report(pid=os.getpid())
        try:
            with showing(show):
                work(request, report)
        except Exception as error:
            traceback.print_exc()
            outcome = Outcome.from_exception(error)
        else:
            outcome = Outcome()
        with suppress(OSError, ValueError):  # a full disk, or an engine that closed it
            sys.stdout.flush()
        # No answer comes. The parent ends us, so a rank's sockets outlast every exchange.
        report(outcome=asdict(outcome))

    return run


@job
def train(request: dict[str, Any], report: Report) -> None:
    case, graph_file = Case.from_dict(request["case"]), Path(request["graph_file"])
    with showing_their_line(case.model):
        files = request.get("model_file"), request.get("profile_file")
        measure(case, graph_file, request["limit"], report, SINGLE_PROCESS, *files)


@job
def make_graph(request: dict[str, Any], report: Report) -> None:
    generate = load_target(request["target"])
    report(cap=(request["limit"], usable_cores()))
    file, start = Path(request["file"]), time.perf_counter()
    # A user's own generator may work on what ours return, so it gets graphs in memory.
    if ours := request["target"].startswith("gcnbench."):
        _require_room(file.parent, request["arguments"], request["limit"])
    with spilling(file.parent if ours else None):
        dataset = as_dataset(generate(**request["arguments"]))
    report(graph_seconds=time.perf_counter() - start, **describe(dataset))
    encoding = None
    if request["identify"]:
        encoding = encoding_of(dataset)
        hashes = {"content": content_digest(dataset), "encoding": encoding_digest(encoding)}
        file = file.with_stem(digest(list(hashes.values())))
        report(**hashes)
    report(file=str(file))
    try:
        with replacing(file, Path(request["unfinished"])) as unfinished:
            save_dataset(dataset, unfinished, encoding)
            if file.exists():  # another host may have made it too, and be reading it
                unfinished.unlink()
    except OSError as error:
        raise no_room(file.parent, one_line(error)) from error


def _require_room(folder: Path, arguments: dict[str, Any], memory: int) -> None:
    """On the disk, for a graph that is to be generated, its sorted pairs and their mirror image."""
    edges = arguments.get("edges", 0)
    needed, free = edges * (40 if arguments.get("weighted") else 24), shutil.disk_usage(folder).free
    if 8 * edges > HELD_BYTES and needed > free:
        cause = f"making it takes {format_bytes(needed)} of disk, and {format_bytes(free)} are free"
        if 8 * edges > memory:  # a larger disk would not help
            raise MemoryError(f"the graph takes {format_bytes(8 * edges)}; {cause}")
        raise no_room(folder, cause)


@job
def save_arrays(request: dict[str, Any], report: Report) -> None:
    case, dataset = Case.from_dict(request["case"]), load_dataset(Path(request["graph_file"]))
    problem.save_arrays(problem.make_problem(case, dataset), Path(request["file"]))


@job
def free_gpu_memory(request: dict[str, Any], report: Report) -> None:
    from gcnbench.harness.worker.cuda import CudaDevice

    report(free=CudaDevice(request["device"], None).limit)


@job
def count_gpus(request: dict[str, Any], report: Report) -> None:
    from gcnbench.harness.worker.cuda import device_count

    report(gpus=device_count())
