"""Group results: repeats into points, and points that differ only in size into series."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from gcnbench.analysis.intervals import Estimate, percentile, typical
from gcnbench.result import NO_NODE, Result, flatten, is_sweep_wide

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

SIZE_KEYS = ("graph.nodes", "graph.edges", "graph.edges_per_node", "graph.density")
_SHOWN_APART = {
    *SIZE_KEYS,
    "device",
    "engine.name",
    "engine.install",
    "graph.target",
    "graph.content",
    "model.target",
}


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def case_settings(config: dict[str, Any]) -> dict[str, Any]:
    """The keys that define a case, other than its size, engine and device."""
    flat = flatten(config)
    return {k: v for k, v in flat.items() if k not in _SHOWN_APART and not is_sweep_wide(k)}


def varying_settings(cases: Sequence[tuple[str, dict[str, Any]]]) -> list[dict[str, Any]]:
    """For each (engine, config), the settings that are not the same everywhere."""
    settings = [case_settings(config) for _, config in cases]
    seen: dict[tuple[Any, ...], set[str]] = defaultdict(set)

    def scope(engine: str, values: dict[str, Any], key: str) -> tuple[Any, ...]:
        """What an engine, graph, model or recipe brings along is said by its name already."""
        group, _, name = key.partition(".")
        if group == "engine":
            return key, engine
        choice = None if name == "name" else values.get(f"{group}.name")
        if values.get("recipe") and group in ("model", "train"):
            return key, choice, values["recipe"], values.get("graph.name")
        return key, choice

    for (engine, _), values in zip(cases, settings, strict=True):
        for key, value in values.items():
            seen[scope(engine, values, key)].add(repr(value))
    return [
        {
            key.removesuffix(".name"): value
            for key, value in values.items()
            if len(seen[scope(engine, values, key)]) > 1
        }
        for (engine, _), values in zip(cases, settings, strict=True)
    ]


def machine_name(machine: dict[str, Any]) -> str:
    memory = round((machine.get("memory_bytes") or 0) / 2**30)
    return f"{machine.get('cpu')}, {machine.get('cores')} cores, {memory} GiB"


def by_machine(results: Iterable[Result]) -> dict[str, list[Result]]:
    """Results in different groups are never pooled. A job that no node ran joins the first."""
    hosts = grouped(results, lambda result: machine_name(result.machine))
    lost = hosts.pop(machine_name(NO_NODE), []) if len(hosts) > 1 else []
    machines: dict[str, list[Result]] = {}
    for host, own in hosts.items():
        # Only a case that used a GPU names it, so CPU cases stay with a host's only kind.
        gpus = grouped(own, lambda result: result.machine.get("gpu"))
        if len(kinds := [gpu for gpu in gpus if gpu]) > 1:
            machines |= {f"{host}, {gpu}" if gpu else host: used for gpu, used in gpus.items()}
        else:
            machines[", ".join([host, *kinds])] = own
    next(iter(machines.values()), []).extend(lost)
    return machines


def peak_bytes(result: Result) -> int | None:
    """On the device that trains."""
    return result.peak_cpu_bytes if result.device == "cpu" else result.peak_gpu_bytes


def limit_bytes(result: Result) -> int | None:
    return result.limit_bytes if result.device == "cpu" else result.gpu_limit_bytes


@dataclass
class Point:
    """One case on one machine, with all of its repeats."""

    results: list[Result]
    settings: dict[str, Any]  # those that tell it from other points; "machine" may be one

    @property
    def first(self) -> Result:
        return self.results[0]

    @cached_property
    def ok(self) -> list[Result]:
        return [result for result in self.results if result.status == "ok"]

    @cached_property
    def failure(self) -> Result | None:
        return next((result for result in self.results if result.status != "ok"), None)

    @property
    def status(self) -> str:
        return self.failure.status if self.failure else "ok"

    @property
    def density(self) -> float:
        """Edges per node, rounded so that rounding the edge count does not split a group."""
        return float(f"{self.first.edges / self.first.nodes:.3g}")

    @property
    def medians(self) -> list[float]:
        return [r.epoch_median_seconds for r in self.ok if r.epoch_median_seconds]

    @property
    def peaks(self) -> list[int]:
        return [peak for peak in map(peak_bytes, self.ok) if peak is not None]

    @cached_property
    def seconds(self) -> Estimate | None:
        """With the interval over repeats or, for one repeat, the middle 80% of its epochs."""
        if len(self.medians) != 1:
            return typical(self.medians) if self.medians else None
        epochs = sorted(self.ok[0].epoch_seconds or self.medians)
        return Estimate(self.medians[0], percentile(epochs, 0.1), percentile(epochs, 0.9))

    @cached_property
    def memory(self) -> Estimate | None:
        return typical(self.peaks) if self.peaks else None

    def label(self, without: str = "") -> str:
        """The name of its series."""
        first = self.first
        device = [] if first.device == "cpu" else [first.device]
        extras = [f"{key}={value}" for key, value in self.settings.items() if key != without]
        return ", ".join([first.engine, *device, *extras])

    @property
    def workload(self) -> tuple[Any, ...]:
        """Equal for points that differ only in engine and device."""
        shared = [(k, repr(v)) for k, v in self.settings.items() if not k.startswith("engine.")]
        return self.first.nodes, self.first.edges, *shared


def make_points(results: Iterable[Result]) -> list[Point]:
    """In order of size."""
    machines = list(by_machine(results).values())
    groups = {
        (case_id, number): group
        for number, own in enumerate(machines, 1)
        for case_id, group in grouped(own, lambda result: result.case_id).items()
    }
    varying = varying_settings([(group[0].engine, group[0].config) for group in groups.values()])
    points = []
    for ((_, number), group), settings in zip(groups.items(), varying, strict=True):
        if len(machines) > 1:
            settings["machine"] = f"#{number}"
        points.append(Point(group, settings))
    return sorted(points, key=lambda point: (point.first.nodes, point.first.edges))


def make_series(points: Iterable[Point]) -> dict[str, list[Point]]:
    return grouped(points, Point.label)
