"""Group results: repeats into points, and points that differ only in size into series."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from gcnbench.base.units import format_share
from gcnbench.results.analysis.disk import disk_marks
from gcnbench.results.analysis.intervals import Estimate, geometric_mean, percentile
from gcnbench.results.analysis.rows import distinct, without_superseded
from gcnbench.results.analysis.settings import distinguishing_settings, workload_settings
from gcnbench.results.analysis.software import (
    Versions,
    agree,
    code_path,
    installation,
    problem_code,
    split_by_version,
)
from gcnbench.results.identity import graph_content, hashable, measured_case
from gcnbench.results.record import NO_NODE, Result

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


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


@dataclass
class Point:
    """One case on one machine and with one set of software, with all of its repeats."""

    results: list[Result]
    settings: dict[str, Any]  # those that tell it from other points; "machine" may be one
    software: Versions = field(default_factory=dict)  # likewise, where its series has several
    latest: bool = True  # false if its case was measured again with other software
    disk: str = ""  # its mark, unless it ran in memory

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
        return [peak for r in self.ok if (peak := r.device_peak_bytes) is not None]

    @cached_property
    def seconds(self) -> Estimate | None:
        """With the interval over repeats or, for one repeat, the middle 80% of its epochs."""
        if len(self.medians) != 1:
            return geometric_mean(self.medians) if self.medians else None
        epochs = sorted(self.ok[0].epoch_seconds or self.medians)
        return Estimate(self.medians[0], percentile(epochs, 0.1), percentile(epochs, 0.9))

    @cached_property
    def memory(self) -> Estimate | None:
        return geometric_mean(self.peaks) if self.peaks else None

    def label(self, without: str = "") -> str:
        """The name of its series."""
        first = self.first
        place = [first.device] * (first.device != "cpu") + [self.disk] * bool(self.disk)
        shown = self.settings | self.software
        extras = [f"{key}={value}" for key, value in shown.items() if key != without]
        return ", ".join([first.engine, *place, *extras])

    @property
    def workload(self) -> tuple[Any, ...]:
        """Equal for points that differ only in engine, device and software."""
        first = self.first
        return (
            first.nodes,
            first.edges,
            graph_content(first),
            hashable(workload_settings(self.settings)),
        )

    def same_problem(self, other: "Point") -> bool:
        """Within a workload: whether gcnbench, the generator and the model were the same code."""
        return agree(self._problem_code, other._problem_code)

    @cached_property
    def _problem_code(self) -> Versions:
        return {k: v for result in self.results for k, v in problem_code(result).items()}


def make_points(results: Iterable[Result]) -> list[Point]:
    """In order of size."""
    machines = list(by_machine(distinct(results)).values())
    numbered = [(number, rows) for number, own in enumerate(machines, 1) for rows in _cases(own)]
    settings = distinguishing_settings([rows[0] for _, rows in numbered])
    cases = [
        Point(
            without_superseded(rows), own | ({"machine": f"#{number}"} if len(machines) > 1 else {})
        )
        for (number, rows), own in zip(numbered, settings, strict=True)
    ]
    placed = [point for series in make_series(cases).values() for point in _by_disk(series)]
    points = [point for series in make_series(placed).values() for point in _by_software(series)]
    place = {id(result): n for n, case in enumerate(cases) for result in case.results}
    return sorted(points, key=lambda p: (p.first.nodes, p.first.edges, place[id(p.first)]))


def _cases(results: list[Result]) -> list[list[Result]]:
    """Rows with one id are one case, and so are those of several ids with one definition."""
    by_id = grouped(results, lambda result: (result.case_id, graph_content(result))).values()
    cases = grouped(by_id, lambda rows: measured_case(rows[0])).values()
    return [[row for rows in same for row in rows] for same in cases]


def _by_disk(series: list[Point]) -> list[Point]:
    marks = disk_marks([result for case in series for result in case.results])
    return [
        Point(rows, case.settings, disk=mark)
        for case in series
        for mark, rows in grouped(case.results, lambda result: marks.get(id(result), "")).items()
    ]


def _by_software(series: list[Point]) -> list[Point]:
    groups = split_by_version([result for case in series for result in case.results], installation)
    group_of = {id(result): n for n, (_, rows) in enumerate(groups) for result in rows}
    points = []
    for case in series:
        # Of equal times, the last row in the file.
        newest = max(reversed(case.results), key=lambda result: result.finished)
        for n, rows in grouped(case.results, lambda result: group_of[id(result)]).items():
            for path, own in split_by_version(rows, code_path):
                latest = any(result is newest for result in own)
                points.append(
                    replace(case, results=own, software=groups[n][0] | path, latest=latest)
                )
    return points


def in_inference(points: Iterable[Point]) -> bool:
    """Whether every time is that of a forward pass alone."""
    return {point.first.mode for point in points} == {"inference"}


def apart(items: Iterable[T], point_of: Callable[[T], Point]) -> dict[str, list[T]]:
    """The groups that no mean may mix, named by what differs between them."""
    items = list(items)
    on_disk = {point.workload for point in map(point_of, items) if point.disk}

    def kind(point: Point) -> tuple[str, ...]:
        first = point.first
        return (
            "training" if first.mode == "train" else first.mode,
            first.precision,
            f"gcnbench {first.code or 'unknown'}",
            "that used the disk" if point.workload in on_disk else "that stayed in memory",
            _training_nodes(first),
        )

    groups = grouped(items, lambda item: kind(point_of(item)))
    varies = [len(set(values) - {""}) > 1 for values in zip(*groups, strict=True)]

    def name(kind: tuple[str, ...]) -> str:
        *words, disk, share = (word * shown for word, shown in zip(kind, varies, strict=True))
        cases = " and ".join(filter(None, (disk, share)))
        return " in ".join(filter(None, [*words, cases and f"cases {cases}"]))

    return {name(key): own for key, own in groups.items()}


def _training_nodes(result: Result) -> str:
    """They decide how many rows an epoch has to compute."""
    graph = result.config.get("graph", {})
    if result.mode != "train":
        return ""
    if count := graph.get("labels_per_class"):
        return f"that train on {count} nodes of each class"
    return f"that train on {format_share(graph.get('train_share', 1))} of the nodes"


def make_series(points: Iterable[Point]) -> dict[str, list[Point]]:
    return grouped(points, Point.label)
