"""The answer for one case, and the sentence that gives it."""

from dataclasses import dataclass, field
from typing import Any

from gcnbench.base.units import format_bytes, format_count, format_seconds
from gcnbench.harness.case import Case
from gcnbench.harness.sizing.remedies import Remedy, counted_remedies
from gcnbench.results.analysis.cost_model import Costs, Range
from gcnbench.results.analysis.intervals import Estimate
from gcnbench.results.analysis.prediction import Prediction
from gcnbench.results.report.wording import format_estimate, format_factor

VERDICTS = {True: "fits in", False: "does not fit in", None: "may or may not fit in"}
ADVICE = {  # how a list of remedies begins, and what joins them
    True: ("It would fit", "or"),
    None: ("Size it again to learn whether it fits", "or"),
    False: ("It would still not fit", "nor"),
}


@dataclass
class Answer(Prediction):
    nodes: int
    edges: int
    mode: str
    measured: bool  # the case itself ran
    remedies: list[Remedy] = field(default_factory=list)
    planned: bool = False  # the figures come from the plan of `fused`
    disk_bytes: int = 0

    def sentence(self) -> str:
        peak = Estimate(self.peak_bytes, self.peak_bytes_low, self.peak_bytes_high)
        seconds = Estimate(self.epoch_seconds, self.epoch_seconds_low, self.epoch_seconds_high)
        basis = f"estimated from a graph {format_factor(self.extrapolation)} smaller"
        if self.planned:
            basis = "by its plan and this machine's rates"
        return (
            f"{self.series} at {format_count(self.nodes)} nodes and {format_count(self.edges)} "
            f"edges {VERDICTS[self.fits]} {format_bytes(self.memory_bytes)}: it peaks at "
            f"{format_estimate(peak, format_bytes)}{_on_disk(self.disk_bytes)} and takes "
            f"{format_estimate(seconds, format_seconds)} for "
            f"{'an epoch' if self.mode == 'train' else 'a forward pass'}, "
            f"{'as measured' if self.measured else basis}.{self._advice()}"
        )

    def _advice(self) -> str:
        text = ""
        for fits, (start, joint) in ADVICE.items():
            if changes := [_described(remedy) for remedy in self.remedies if remedy.fits is fits]:
                text += f" {start} with {f'; {joint} with '.join(changes)}."
        return text


def answer_for(case: Case, label: str, costs: Costs, memory: int) -> Answer:
    own = {"nodes": case.graph.nodes, "edges": case.graph.edges, "mode": case.mode}
    engine = case.engine.name
    return Answer.of(engine, case.device, label, costs, memory, measured=costs.measured, **own)


def planned_answer(case: Case, label: str, found: dict[str, Any], memory: int) -> Answer:
    """From an entry of `harness.worker.forecasting`."""
    answer = answer_for(case, label, Costs(Range(*found["seconds"]), Range(*found["peak"])), memory)
    answer.planned, answer.fits, answer.disk_bytes = True, found["fits"], found["disk_bytes"]
    for own in found["remedies"]:
        answer.remedies.append(Remedy(own["change"], own["peak"][0], own["fits"], "planned"))
    answer.remedies += [] if answer.fits else counted_remedies(case, memory)
    return answer


def _on_disk(size: int) -> str:
    return f", with {format_bytes(size)} on disk," if size else ""


def _described(remedy: Remedy) -> str:
    note = f": {remedy.note}" if remedy.note else ""
    return f"{remedy.change} ({format_bytes(remedy.peak_bytes)} {remedy.basis}{note})"
