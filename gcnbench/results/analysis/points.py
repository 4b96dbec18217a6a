"""Group results: repeats into points, and points that differ only in size into series."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeVar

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
        device = [] if first.device == "cpu" else [first.device]
        shown = self.settings | self.software
        extras = [f"{key}={value}" for key, value in shown.items() if key != without]
        return ", ".join([first.engine, *device, *extras])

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
    points = [point for series in make_series(cases).values() for point in _by_software(series)]
    place = {id(result): n for n, case in enumerate(cases) for result in case.results}
    return sorted(points, key=lambda p: (p.first.nodes, p.first.edges, place[id(p.first)]))


def _cases(results: list[Result]) -> list[list[Result]]:
    """Rows with one id are one case, and so are those of several ids with one definition."""
    by_id = grouped(results, lambda result: (result.case_id, graph_content(result))).values()
    cases = grouped(by_id, lambda rows: measured_case(rows[0])).values()
    return [[row for rows in same for row in rows] for same in cases]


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
                points.append(Point(own, case.settings, groups[n][0] | path, latest))
    return points


def in_inference(points: Iterable[Point]) -> bool:
    """Whether every time is that of a forward pass alone."""
    return {point.first.mode for point in points} == {"inference"}


def apart(items: Iterable[T], point_of: Callable[[T], Point]) -> dict[str, list[T]]:
    """The groups that no mean may mix, named by mode, precision and code where those differ."""
    kind = attrgetter("first.mode", "first.precision", "first.code")
    groups = grouped(items, lambda item: kind(point_of(item)))
    modes, precisions, codes = ({key[k] for key in groups} for k in (0, 1, 2))

    def name(mode: str, precision: str, code: str) -> str:
        words = ["training" if mode == "train" else mode] * (len(modes) > 1)
        words += [precision] * (len(precisions) > 1)
        return " in ".join(words + [f"gcnbench {code or 'unknown'}"] * (len(codes) > 1))

    return {name(*key): own for key, own in groups.items()}


def make_series(points: Iterable[Point]) -> dict[str, list[Point]]:
    return grouped(points, Point.label)
