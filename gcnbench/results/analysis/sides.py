"""The sides of one sweep: each later value of a key against the first."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from gcnbench.base.errors import UsageError
from gcnbench.results.analysis.comparison import SEVERAL_VERSIONS, Comparison, how_to_decide
from gcnbench.results.analysis.points import Point, make_points
from gcnbench.results.analysis.settings import workload_settings
from gcnbench.results.analysis.subset import values_of, written
from gcnbench.results.analysis.verdict import judge
from gcnbench.results.identity import graph_content, hashable
from gcnbench.results.record import SIZE_KEYS, Result, is_sweep_wide

_CHANGE_THE_SIZE = (*SIZE_KEYS, "graph", "nodes", "edges", "edges_per_node", "shape")
_NO_SETTINGS = "status", "repeat"
NOT_IN_TURNS = (
    "Some sides ran one after the other, so they are compared like two sweeps. They take turns "
    "when one command runs both on the same graph; add redo=true to measure them again that way."
)


def compare_by(results: list[Result], key: str, threshold: float) -> Comparison:
    """The first value is the first in `results`, which is the first that was typed."""
    key = key.removesuffix(".name")
    if key == "mode":
        raise UsageError("--by mode: an epoch of training and a forward pass are different work")
    values = _values(results, key)
    points = make_points(results)
    sides: dict[str, list[Point]] = {value: [] for value in values}
    for point in points:
        if point.latest:
            sides[_value(point.first, key)].append(point)
    first, *later = sides.values()
    found, by_identity = Comparison([], [], [], []), defaultdict(list)
    for point in first:
        for identity in _identities(point, key):
            by_identity[identity].append(point)
    for side in later:
        partners = [(_partner(point, by_identity, key), point) for point in side]
        for old, new in partners:
            if old:
                found.changes.append(judge(old, new, threshold, _took_turns(old, new)))
            else:
                found.only_new.append(new)
        known = {*map(id, found.only_old), *(id(old) for old, _ in partners)}
        found.only_old += [point for point in first if id(point) not in known]
    if not found.changes:
        raise UsageError(
            f"--by {key}: no two cases differ in {key} alone; sweep it in one command, as in "
            f"{key}={','.join(values[:2])}"
        )
    pairs = ((change.old, change.new) for change in found.changes if change.time)
    found.warnings += [NOT_IN_TURNS] * any(
        len(b.ok) > 1 and not _took_turns(a, b) for a, b in pairs
    )
    found.warnings += [f"The folder {SEVERAL_VERSIONS}"] * any(not p.latest for p in points)
    found.warnings += how_to_decide(found.changes)
    return found


def _value(result: Result, key: str) -> str:
    return written(values_of(result).get(key))


def _values(results: list[Result], key: str) -> list[str]:
    values = list(dict.fromkeys(_value(result, key) for result in results))
    if len(values) > 1 and _is_a_setting(key):
        return values
    rows = [values_of(result) for result in results]
    keys = {name for row in rows for name in row if _is_a_setting(name)}
    varied = [name for name in keys if len({written(row.get(name)) for row in rows}) > 1]
    # What a choice brings along varies with it, and would only crowd the message.
    chosen = {name for name in varied if "." not in name}
    shown = sorted(name for name in varied if name.rpartition(".")[0] not in chosen)
    cause = f"every result has {key}={values[0]}" if key in keys else "it is no key of these cases"
    remedy = f"they differ in {', '.join(shown)}" if shown else f"sweep it, as in {key}=A,B"
    raise UsageError(f"--by {key}: {cause}; {remedy}")


def _is_a_setting(key: str) -> bool:
    return key not in _NO_SETTINGS and not is_sweep_wide(key)


def _partner(point: Point, first: dict[Hashable, list[Point]], key: str) -> Point | None:
    """The one case of the first side that is nearest to `point`, if there is just one."""
    matches = next((first[own] for own in _identities(point, key) if own in first), [])
    return matches[0] if len(matches) == 1 else None


def _identities(point: Point, key: str) -> Iterator[Hashable]:
    """All but the key, and then ever less of what may follow from it."""
    case = point.first
    rest = {"engine": case.engine, "device": case.device, **point.settings}
    rest.pop(key, None)
    sizes: list[Hashable] = [(case.nodes, case.edges, graph_content(case))]
    if key in _CHANGE_THE_SIZE or (graph_content(case) and key.startswith("graph.")):
        rest.pop("graph.content", None)
        sizes += [(case.nodes, case.edges), case.nodes, point.density, case.edges, None]
    for tier, size in enumerate(sizes):
        yield tier, hashable(rest), size
    if key in ("engine", "device"):  # an engine's own keys, which the other may not have
        yield hashable(workload_settings(rest)), sizes[0]


def _took_turns(old: Point, new: Point) -> bool:
    before, after = ([result.finished for result in point.results] for point in (old, new))
    return max(before) >= min(after) and max(after) >= min(before)
