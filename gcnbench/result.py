"""What happened: one line of results.jsonl. Standard library only."""

import json
from dataclasses import MISSING, dataclass, field, fields
from types import UnionType
from typing import Any, get_args, get_origin

from gcnbench.errors import UsageError, one_line

FORMAT = 1
STATUSES = ("ok", "oom", "timeout", "unsupported", "diverged", "incorrect", "crashed", "skipped")
FAILURES = ("incorrect", "crashed")
NO_NODE = {"cpu": "no node", "cores": 0, "memory_bytes": 0, "gpu": None}  # a job that never began
NOT_INSTALLED = "not installed"  # how the error of an engine that lacks its library begins


@dataclass(frozen=True, kw_only=True)
class Result:
    """docs/results.md defines every field. What was not measured is None."""

    format: int = FORMAT
    case_id: str
    repeat: int = 0
    status: str
    phase: str | None = None
    error: str | None = None
    graph: str
    model: str
    engine: str
    implementation: str | None = None
    code_hash: str | None = None
    device: str
    threads: int
    seed: int
    nodes: int
    edges: int
    max_degree: int | None = None
    epoch_seconds: list[float] | None = None
    epoch_median_seconds: float | None = None
    epoch_mean_seconds: float | None = None
    forward_seconds: float | None = None
    backward_seconds: float | None = None
    step_seconds: float | None = None
    graph_seconds: float | None = None
    setup_seconds: float | None = None
    wall_seconds: float | None = None
    losses: list[float | None] | None = None
    peak_cpu_bytes: int | None = None
    baseline_cpu_bytes: int | None = None
    live_cpu_bytes: int | None = None
    peak_gpu_bytes: int | None = None
    reserved_gpu_bytes: int | None = None
    limit_bytes: int | None = None
    gpu_limit_bytes: int | None = None
    memory_method: str | None = None
    test_accuracy: float | None = None
    validation_accuracies: list[float] | None = None
    converged_seconds: float | None = None
    workers: int | None = None
    machines: int | None = None
    exchanged_bytes: int | None = None
    wait_seconds: float | None = None
    rank_nodes: list[int] | None = None
    rank_peak_cpu_bytes: list[int] | None = None
    rank_peak_gpu_bytes: list[int] | None = None
    rank_exchanged_bytes: list[int] | None = None
    rank_wait_seconds: list[float] | None = None
    disturbed: bool | None = None
    log: str | None = None
    sweep_id: str = ""
    finished: str = ""
    command: str | None = None
    config: dict[str, Any] = field(default_factory=dict)
    machine: dict[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> tuple[str, int]:
        return self.case_id, self.repeat

    @property
    def device_peak_bytes(self) -> int | None:
        """On the device that trains."""
        return self.peak_cpu_bytes if self.device == "cpu" else self.peak_gpu_bytes

    @property
    def device_limit_bytes(self) -> int | None:
        return self.limit_bytes if self.device == "cpu" else self.gpu_limit_bytes

    @property
    def time_limit(self) -> float | None:
        """The `limits.seconds` that it ran under. A float, as in the case's id."""
        seconds = self.config.get("limits", {}).get("seconds")
        return None if seconds is None else float(seconds)

    def to_json(self) -> str:
        return json.dumps(vars(self), allow_nan=False)

    @classmethod
    def from_dict(cls, data: Any) -> "Result":
        """Fields that a later release adds within this format are passed over."""
        if not isinstance(data, dict) or not isinstance(data.get("format"), int):
            raise UsageError("it is not a gcnbench result")
        if data["format"] > FORMAT:
            raise UsageError(
                f"it has result format {data['format']}, and this gcnbench reads up to format "
                f"{FORMAT}; upgrade gcnbench"
            )
        if missing := [name for name in _REQUIRED if data.get(name) is None]:
            raise UsageError(f"it lacks {', '.join(missing)}")
        if data["status"] not in STATUSES:
            raise UsageError(f"its status {data['status']!r} is unknown")
        known = {name: value for name, value in data.items() if name in _KINDS}
        for name, value in known.items():
            if not isinstance(value, _KINDS[name]):
                raise UsageError(f"its {name} cannot be {one_line(repr(value), 40)}")
        return cls(**known)


def _kinds(annotation: Any) -> tuple[type, ...]:
    """Tools that rewrite JSON turn 1 into 1.0 and back, so either passes for a measurement."""
    options = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    kinds = tuple(get_origin(option) or option for option in options)
    return (*kinds, int, float) if len(kinds) > 1 and {int, float, bool} & {*kinds} else kinds


_KINDS = {item.name: _kinds(item.type) for item in fields(Result)}
BY_RANK = tuple(name for name in _KINDS if name.startswith("rank_"))
_REQUIRED = [i.name for i in fields(Result) if i.default is i.default_factory is MISSING]


def flatten(nested: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"a": {"b": 1}} becomes {"a.b": 1}."""
    flat = {}
    for key, value in nested.items():
        if isinstance(value, dict):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


SIZE_KEYS = ("graph.nodes", "graph.edges", "graph.edges_per_node", "graph.density")
_SWEEP_WIDE = (
    "name", "out", "repeats", "also_on_gpu", "save_arrays", "cache_dir", "cache_size", "report",
    "tracking", "data_dir", "study", "redo",
)  # fmt: skip


def is_sweep_wide(key: str) -> bool:
    """Whether a config key belongs to the sweep, and so does not define a case."""
    return key.partition(".")[0] in _SWEEP_WIDE or key == "limits.skip_larger"
