"""What a result looks like as an MLflow run."""

import json
from datetime import datetime

from mlflow.entities import Metric, Param

from gcnbench.report.colours import engine_colour
from gcnbench.result import BY_RANK, Result, flatten
from gcnbench.units import format_count

METRICS = (
    "nodes", "edges", "epoch_median_seconds", "epoch_mean_seconds", "forward_seconds",
    "backward_seconds", "step_seconds", "graph_seconds", "setup_seconds", "peak_cpu_bytes",
    "baseline_cpu_bytes", "peak_gpu_bytes", "reserved_gpu_bytes", "limit_bytes", "test_accuracy",
    "converged_seconds", "max_degree", "workers", "machines", "exchanged_bytes", "wait_seconds",
)  # fmt: skip
NAME_LENGTH = 22  # the UI cuts longer ones
END_STATES = {"ok": "FINISHED", "skipped": "KILLED", "unsupported": "KILLED"}
VIEW_KEY = "gcnbench"


def run_name(result: Result) -> str:
    size = f"{format_count(result.nodes)}/{format_count(result.edges)}"
    size = f" {size}" if result.device == "cpu" else f" gpu {size}"
    return result.engine[: NAME_LENGTH - len(size)] + size


def end_state(result: Result) -> str:
    return END_STATES.get(result.status, "FAILED")


def end_millis(result: Result) -> int:
    return (
        round(datetime.fromisoformat(result.finished).timestamp() * 1000) if result.finished else 0
    )


def start_millis(result: Result) -> int:
    return end_millis(result) - round(1000 * (result.wall_seconds or 0))


def tags(result: Result) -> dict[str, str]:
    names = "status", "case_id", "repeat", "sweep_id", "finished", "phase", "error", "disturbed"
    values = {name: getattr(result, name) for name in names} | flatten(result.machine, "machine.")
    values["mlflow.runColor"] = engine_colour(result.engine)
    return {key: str(value) for key, value in values.items() if value is not None}


def params(result: Result) -> list[Param]:
    names = {name: getattr(result, name) for name in ("graph", "model", "engine", "device")}
    values = {**flatten(result.config), **names}
    return [Param(key, str(value)) for key, value in values.items()]


def metrics(result: Result) -> list[Metric]:
    """The timestamp is fixed, so logging a metric twice stores it once."""
    series = {name: [getattr(result, name)] for name in METRICS}
    series |= {"epoch_seconds": result.epoch_seconds or [], "loss": result.losses or []}
    series["validation_accuracy"] = result.validation_accuracies or []
    series |= {name: getattr(result, name) or [] for name in BY_RANK}  # the step is the rank
    when = end_millis(result)
    return [
        Metric(name, float(value), when, step)
        for name, values in series.items()
        for step, value in enumerate(values)
        if value is not None
    ]


def shared_view() -> tuple[str, str]:
    """The experiment tag that makes the UI open on our charts. MLflow does not document it."""
    charts = [
        {
            "uuid": metric,
            "type": "SCATTER",
            "metricSectionId": VIEW_KEY,
            "xaxis": {"key": "edges", "type": "METRIC"},
            "yaxis": {"key": metric, "type": "METRIC"},
            "runsCountToCompare": 100,
            "deleted": False,
            "isGenerated": False,
        }
        for metric in ("epoch_median_seconds", "peak_cpu_bytes")
    ]
    section = {"uuid": VIEW_KEY, "name": "Scaling", "display": True, "isReordered": True}
    view = {
        "orderByKey": "metrics.`edges`",
        "orderByAsc": True,
        "runsHiddenMode": "SHOWALL",
        "selectedColumns": [
            "params.`engine`",
            "tags.`status`",
            *(f"metrics.`{name}`" for name in ("edges", "epoch_median_seconds", "peak_cpu_bytes")),
        ],
        "compareRunSections": [{**section, "deleted": False, "isGenerated": False}],
        "compareRunCharts": charts,
    }
    return f"mlflow.sharedViewState.{VIEW_KEY}", json.dumps(view)
