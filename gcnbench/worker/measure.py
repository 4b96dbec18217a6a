"""One case, from the check to the last epoch."""

import functools
import math
import platform
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from gcnbench.case import Case, EngineSpec, TrainSpec
from gcnbench.engines.protocol import Engine, Problem
from gcnbench.errors import Unsupported
from gcnbench.graphs.files import load_dataset
from gcnbench.result import NOT_INSTALLED
from gcnbench.targets import load_target
from gcnbench.worker.check import check_engine
from gcnbench.worker.epochs import EpochTimer
from gcnbench.worker.judge import Judge
from gcnbench.worker.live_memory import LiveMemory
from gcnbench.worker.memory import MemoryMeter, cap_allocations
from gcnbench.worker.problem import make_check_problem, make_problem

LIBRARIES = ("numpy", "scipy", "numba", "torch", "torch_geometric", "dgl", "triton")


def _load(case: Case, graph_file: Path) -> Problem:
    return make_problem(case, load_dataset(graph_file))


class Stages(NamedTuple):
    """What one of several ranks does in its own way."""

    check: Callable[[Callable[[Problem], Engine], Problem], None] = check_engine
    load: Callable[[Case, Path], Problem] = _load
    judge: Callable[[Problem, TrainSpec], Judge] = Judge
    timer: Callable[..., EpochTimer] = EpochTimer


ALONE = Stages()


def measure(
    case: Case, graph_file: Path, limit: int, report: Callable[..., None], stages: Stages = ALONE
) -> None:
    """`report(**fields)` hands the parent what is known so far, since any step may be the last."""
    report(phase="setup")
    build = load_engine(case.engine)
    try:
        # The check is also the warm-up: it compiles the kernels and starts the threads.
        stages.check(build, make_check_problem(case))
    finally:
        report(libraries=libraries())

    gpu, live = None, LiveMemory()
    if case.device == "cpu":
        memory = MemoryMeter(limit)
        cap_allocations(limit)
    else:
        from gcnbench.worker.cuda import CudaDevice

        gpu = CudaDevice(case.device, case.limits.gpu_memory)
        report(gpu=gpu.name, gpu_limit_bytes=gpu.limit)
        memory = MemoryMeter(limit)
    wait = gpu.wait if gpu else lambda: None

    report(phase="graph", baseline_cpu_bytes=memory.baseline, memory_method=memory.method)
    problem = stages.load(case, graph_file)
    judge = stages.judge(problem, case.train)
    memory.check()

    report(phase="setup")
    start = time.perf_counter()
    engine = build(problem)
    wait()
    setup_seconds = time.perf_counter() - start
    del problem  # what the engine did not keep is not charged to its epochs
    memory.check()

    report(phase="train", setup_seconds=setup_seconds)
    timer = stages.timer(engine, case.train, wait, should_stop=judge.should_stop)
    try:
        timer.warm_up()
        live_bytes = live.stop()
        timings = timer.run()
        memory.check()
        peak = memory.peak()
    finally:
        memory.stop()
        report(losses=[loss if math.isfinite(loss) else None for loss in timer.losses] or None)
        report(**{name: _text(engine, name) for name in ("implementation", "notice")})
    # Adam's state appears during the first epoch, so only the second shows all at once.
    report(live_cpu_bytes=live_bytes if case.train.warmup >= 2 else None)
    report(**timings, peak_cpu_bytes=peak, **(gpu.peaks() if gpu else {}))
    if (accuracy := judge.test_accuracy(engine)) is not None:
        report(test_accuracy=accuracy, converged_seconds=timer.total_seconds)
    report(validation_accuracies=judge.accuracies or None)


def _text(engine: Engine, attribute: str) -> str | None:
    value = getattr(engine, attribute, None)
    return value if isinstance(value, str) else None


def load_engine(spec: EngineSpec) -> Callable[[Problem], Engine]:
    try:
        return functools.partial(load_target(spec.target), **spec.options)
    except ModuleNotFoundError as error:
        if spec.install is None:
            raise
        raise Unsupported(f"{NOT_INSTALLED}: {error.name}. Run: {spec.install}") from error


def libraries() -> dict[str, Any]:
    loaded = {name: str(sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules}
    return {"python": platform.python_version(), **loaded}
