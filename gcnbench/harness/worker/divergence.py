"""Whether a loss that is not finite is the model's doing: plain torch gives a second opinion."""

from pathlib import Path
from typing import Any

from gcnbench.engines.own import AsWritten
from gcnbench.engines.torch_plain import TorchEngine
from gcnbench.graphs.files import load_dataset
from gcnbench.harness.case import Case
from gcnbench.harness.worker.inference_check import NEAR_OVERFLOW
from gcnbench.harness.worker.jobs import Report, job
from gcnbench.training.engine import no_lap
from gcnbench.training.inference import ForwardPasses
from gcnbench.training.inputs import make_problem


@job
def second_opinion(request: dict[str, Any], report: Report) -> None:
    """Rounding can put the overflow off, so torch trains for longer than the engine did."""
    case, dataset = Case.from_dict(request["case"]), load_dataset(Path(request["graph_file"]))
    engine = (AsWritten if case.model.own else TorchEngine)(make_problem(case, dataset))
    if case.inference:
        report(overflows=not abs(ForwardPasses(engine).logits()).max() < NEAR_OVERFLOW)
        return
    losses = (engine.step(no_lap) for _ in range(2 * request["epoch"] + 2))
    report(overflows=not all(loss < NEAR_OVERFLOW for loss in losses))
