"""Refuse a stored result or study that no run can have written. Standard library only."""

import math
import re
import sys
from collections.abc import Callable
from dataclasses import fields
from datetime import datetime
from numbers import Real
from typing import Any, NamedTuple

from gcnbench.errors import UsageError, one_line
from gcnbench.findings import Findings, Series
from gcnbench.result import BY_RANK, STATUSES, Result, flatten

# Far outside what can be measured, and far inside what logarithms and figures can take.
LEAST_SECONDS, MOST = 1e-12, 2**64


class Rule(NamedTuple):
    wanted: str
    fits: Callable[[Any], bool]

    def check(self, name: str, value: Any) -> None:
        if not self.fits(value):
            shown = "null" if value is None else one_line(repr(value), 40)
            raise UsageError(f"its {name} cannot be {shown}; it has to be {self.wanted}")

    def check_each(self, name: str, values: Any) -> None:
        LIST.check(name, values)
        for place, value in enumerate(values):
            if not self.fits(value):  # a list may hold a million epochs, so name only this one
                self.check(f"{name}[{place}]", value)

    def or_null(self) -> "Rule":
        return Rule(self.wanted, lambda value: value is None or self.fits(value))


def _number(wanted: str, low: float, high: float = MOST, whole: bool = False) -> Rule:
    def fits(value: Any) -> bool:
        is_number = isinstance(value, (float, Real)) and not isinstance(value, bool)
        return is_number and low <= value <= high and not (whole and value % 1)

    return Rule(wanted, fits)


def _is_date(value: Any) -> bool:
    try:
        return value == "" or bool(datetime.fromisoformat(value))
    except (TypeError, ValueError):
        return False


TEXT = Rule("text", lambda value: isinstance(value, str))
LIST = Rule("a list", lambda value: isinstance(value, list))
OBJECT = Rule("a JSON object", lambda value: isinstance(value, dict))
DATE = Rule("a time such as 2026-01-31T12:00:00+00:00", _is_date)
NUMBER = _number("a finite number", -sys.float_info.max, sys.float_info.max)
EPOCH = _number("a time in seconds, above 0", LEAST_SECONDS)
SECONDS = _number("a time in seconds, 0 or more", 0)
BYTES = _number("a number of bytes, 0 or more", 0)
COUNT = _number("a whole number, 0 or more", 0, whole=True)
POSITIVE_COUNT = _number("a whole number, 1 or more", 1, whole=True)
SHARE = _number("a share from 0 to 1", 0, 1)

# By the end of a field's name; the first that matches holds. In a list, it holds for each entry.
_ENDINGS = {
    ("epoch_seconds", "epoch_median_seconds", "epoch_mean_seconds"): EPOCH,
    ("_seconds",): SECONDS,
    ("_bytes",): BYTES,
    ("accuracy", "accuracies"): SHARE,
    ("losses",): NUMBER.or_null(),
    ("repeat", "seed", "edges", "max_degree", "rank_nodes"): COUNT,
    ("nodes", "threads", "workers", "machines"): POSITIVE_COUNT,
    ("finished",): DATE,
}
_FIELDS = {
    item.name: rule
    for item in fields(Result)
    for endings, rule in reversed(_ENDINGS.items())
    if item.name.endswith(endings)
}
_LISTS = {"epoch_seconds", "losses", "validation_accuracies", *BY_RANK}
_CONFIG = {
    **dict.fromkeys(("graph", "model", "engine", "train", "limits", "report", "tracking"), OBJECT),
    **dict.fromkeys(("graph.name", "model.name", "engine.name", "engine.target"), TEXT),
    **dict.fromkeys(("graph.content", "graph.target", "model.target"), TEXT.or_null()),
    "recipe": TEXT.or_null(),
    "limits.seconds": _number("a time in seconds", 0, sys.float_info.max),
}
_MACHINE = {
    **dict.fromkeys(("cpu", "gpu"), TEXT.or_null()),
    **dict.fromkeys(("memory_bytes", "job_memory_bytes"), BYTES.or_null()),
    "cores": COUNT.or_null(),
    "job_minutes": NUMBER,
    "libraries": OBJECT,
}


def check_result(result: Result, stored: bool = True) -> None:
    """Unless it was `stored`, a finished case needs no more than its median time."""
    needed = ["epoch_median_seconds", *["epoch_seconds", "peak_cpu_bytes"] * stored]
    lacking = [name for name in needed if getattr(result, name) is None]
    lacking += ["epoch_seconds"] * (stored and result.epoch_seconds == [])
    if result.status == "ok" and lacking:
        raise UsageError(f"its status is ok, but it lacks {', '.join(lacking)}")
    Rule(f"one of {', '.join(STATUSES)}", STATUSES.__contains__).check("status", result.status)
    for name, rule in _FIELDS.items():
        if (value := getattr(result, name)) is not None or name in ("nodes", "edges", "finished"):
            (rule.check_each if name in _LISTS else rule.check)(name, value)
    accuracies = result.validation_accuracies
    if accuracies and len(accuracies) < len(result.epoch_seconds or []):
        raise UsageError("it has fewer validation_accuracies than epoch_seconds")
    _check_nested("config", result.config, _CONFIG)
    _check_nested("machine", result.machine, _MACHINE)


def _check_nested(name: str, data: Any, rules: dict[str, Rule]) -> None:
    """A key may be absent, as releases differ in their keys. Its group's rule comes first."""
    OBJECT.check(name, data)
    for path, rule in rules.items():
        group, _, key = path.rpartition(".")
        if key in (holder := data.get(group, {}) if group else data):
            rule.check(f"{name}.{path}", holder[key])
    for path, value in flatten(data).items():
        if isinstance(value, float):
            NUMBER.check(f"{name}.{path}", value)


def check_study(study: Any) -> None:
    try:
        OBJECT.check("content", study)
        for name in "study", "id", "title", "command":
            TEXT.check(name, study[name])
        DATE.check("finished", study["finished"])
        Rule("true or false", lambda value: isinstance(value, bool)).check("quick", study["quick"])
        _check_nested("machine", study["machine"], _MACHINE)
        OBJECT.check("machine.libraries", study["machine"]["libraries"])
        Rule("a list of configs", bool).check("configs", study["configs"])
        for config in study["configs"]:
            _check_nested("configs", config, _CONFIG)
        _check_findings(Findings.from_dict(study))
    except KeyError as error:
        raise UsageError(f"it lacks {error.args[0]}") from None
    except (TypeError, AttributeError) as error:
        raise UsageError(f"it has not the form of a study ({error})") from None


def _check_findings(findings: Findings) -> None:
    TEXT.check_each("notes", list(findings.notes.values()))
    for place, row in enumerate(findings.rows):
        rules = dict.fromkeys(("table", "graph", "name", "unit"), TEXT) | {"mean": NUMBER}
        rules |= dict.fromkeys(("standard_error", "published"), NUMBER.or_null())
        for name, rule in rules.items():
            rule.check(f"rows[{place}].{name}", getattr(row, name))
    word = Rule("one word", lambda value: bool(re.fullmatch(r"\w+", value)))
    scale = Rule("linear, log or symlog", lambda value: value in ("linear", "log", "symlog"))
    for chart in findings.charts:
        word.check("chart name", chart.name)  # it names a file
        Rule("one panel or more", bool).check(f"{chart.name}.panels", chart.panels)
        for name in "x_label", "y_label", "caption", "x_scale", "y_scale":
            rule = scale if name.endswith("scale") else TEXT
            rule.check(f"{chart.name}.{name}", getattr(chart, name))
        for series in (series for own in chart.panels.values() for series in own):
            _check_series(chart.name, series)


def _check_series(chart: str, series: Series) -> None:
    TEXT.check(f"{chart}.label", series.label)
    named = bool(series.x) and isinstance(series.x[0], str)
    (TEXT if named else NUMBER).check_each(f"{chart}.x", series.x)
    NUMBER.check_each(f"{chart}.y", series.y)
    _number("0 or more", 0, math.inf).or_null().check_each(f"{chart}.errors", series.errors or [])
    if not len(series.x) == len(series.y) == len(series.errors or series.y):
        raise UsageError(f"the x, y and errors of its chart {chart} differ in length")
