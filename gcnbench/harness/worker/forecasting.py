"""The job that plans cases of `fused`, since the parent cannot import its planner."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from gcnbench.base.targets import target_of
from gcnbench.fitting.forecast import Forecast, Run
from gcnbench.graphs.communities import planted_communities
from gcnbench.graphs.dataset import TEST, TRAIN, VALIDATION
from gcnbench.graphs.files import StoredArrays
from gcnbench.graphs.reach import MOST_REACHED
from gcnbench.graphs.splits import TEST_NODES, VALIDATION_NODES, VALIDATION_SHARE
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.case import Case
from gcnbench.harness.worker.jobs import Report, job
from gcnbench.harness.worker.loading import training_share
from gcnbench.harness.worker.rates import Rates


@job
def forecast(request: dict[str, Any], report: Report) -> None:
    """Reports `forecasts`, with None for a case that runs on torch. Only if the request names a
    `folder` for the disk does it measure this machine's rates, and give the time."""
    rates = Rates(Path(request["folder"])) if request["folder"] else None
    found = []
    for asked in request["cases"]:
        file = Path(asked["graph_file"] or "")  # the cache may have let go of it
        run = _run_of(
            Case.from_dict(asked["case"]), asked["memory"], file if file.is_file() else None
        )
        found.append(_entry(run, rates) if run.has_plan else None)
    report(forecasts=found)


def _entry(run: Run, rates: Rates | None) -> dict[str, Any]:
    found = run.forecast()
    remedies = [
        {"change": " ".join(f"{key}={value}" for key, value in change.items()), **_figures(own)}
        for change, own in (() if found.fits else run.remedies())
    ]
    return _figures(found) | {
        "shortfall": run.shortfall(found),
        "remedies": remedies,
        "seconds": rates and rates.epoch_seconds(found.plan),
    }


def _figures(found: Forecast) -> dict[str, Any]:
    peak = found.peak, found.low, found.high
    return {"peak": peak, "fits": found.fits, "disk_bytes": found.plan.disk_bytes}


def _run_of(case: Case, memory: int, file: Path | None) -> Run:
    graph = case.graph
    share, held_out = _split(case, file)
    # Another graph's rows may reach the loss sooner than a uniform one's, or never.
    training = (max(round(share * graph.nodes), 1),)
    others = () if graph.target == target_of(random_graph) else (training, training * 256)
    run = Run.of(
        case,
        memory,
        case.limits.disk,
        train_share=share,
        held_out=held_out,
        evaluated=_has_labels(case) or case.inference,
    )
    dense = graph.features > 0 and graph.feature_density == 1
    return replace(
        run, in_pieces=dense, reaches=(None, *others) if share < MOST_REACHED else (None,)
    )


def _has_labels(case: Case) -> bool:
    return case.graph.labels == "source" or case.graph.target == target_of(planted_communities)


def _split(case: Case, file: Path | None) -> tuple[float, tuple[int, int]]:
    """The share that trains, and about how many nodes validate and test."""
    graph, share = case.graph, training_share(case, file) if file else case.graph.train_share
    if not _has_labels(case):
        return share, (0, 0)  # made-up labels hold nothing out
    if graph.labels_per_class:
        return min(graph.labels_per_class * graph.classes / graph.nodes, share), (
            VALIDATION_NODES,
            TEST_NODES,
        )
    if file and "split" in (stored := StoredArrays(file)).names:
        training, validation, test = (
            sum(int((piece == part).sum()) for piece in stored.pieces("split"))
            for part in (TRAIN, VALIDATION, TEST)
        )
        if training:
            return share, (validation, test)
    if graph.train_share == 1 and case.train.validation_key:
        return min(share, 1 - VALIDATION_SHARE), (round(VALIDATION_SHARE * graph.nodes), 0)
    rest = round((share / graph.train_share - share) * graph.nodes)
    return share, (rest // 3, rest - rest // 3)
