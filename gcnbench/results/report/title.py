"""A report's title, which says what was swept."""

from collections.abc import Callable, Iterable
from typing import Any

from gcnbench.base.units import format_count
from gcnbench.results.analysis.points import Point
from gcnbench.results.analysis.subset import written
from gcnbench.results.analysis.swept import values_by_key, whole_settings
from gcnbench.results.report.wording import listed

UNNAMED = "sweep", "case"  # what a command without a preset or a `name` stores
MOST_NAMES, MOST_KEYS, LONGEST_LIST = 4, 3, 48


def title(points: list[Point]) -> str:
    """Such as `gcnbench: gcn and sage on fused; 1k to 1M nodes; threads 1 and 2`."""
    results = [point.first for point in points]
    models = _values((result.model for result in results), "models")
    engines = _values((result.engine for result in results), "engines")
    swept = values_by_key(whole_settings(points))
    swept["device"] = list(dict.fromkeys(result.device for result in results))
    swept = {key: own for key, own in swept.items() if len(own) > 1 and key != "model"}
    parts = [f"{models} on {engines}"]
    if "shape" not in swept:
        parts.append(f"{_values((r.nodes for r in results), show=format_count)} nodes")
    densities = {point.density for point in points}
    if len(densities) > 1 and not {"shape", "graph"} & swept.keys():
        parts.append(f"{_values(densities)} edges per node")
    parts += [f"{key} {_values(own, 'values', '({})')}" for key, own in swept.items()][:MOST_KEYS]
    if len(swept) > MOST_KEYS:
        parts.append("and more")
    names = dict.fromkeys(result.config.get("name") for result in results)
    given = ", ".join(str(name) for name in names if name and name not in UNNAMED)
    what = "; ".join(parts)
    return f"gcnbench: {given} ({what})" if given else f"gcnbench: {what}"


def _values(
    values: Iterable[Any], plural: str = "", counted: str = "{}",
    show: Callable[[float], str] = "{:g}".format,
) -> str:  # fmt: skip
    """Numbers as their range, a few names as a list, and many as their count."""
    values = list(values)
    if all(type(value) in (int, float) for value in values):
        joint = " to " if len(set(values)) > 2 else " and "
        return joint.join(dict.fromkeys(map(show, (min(values), max(values)))))
    names = list(dict.fromkeys(map(written, values)))
    if len(names) == 1 or (len(names) <= MOST_NAMES and len(listed(names)) <= LONGEST_LIST):
        return listed(names)
    return counted.format(f"{len(names)} {plural}")
