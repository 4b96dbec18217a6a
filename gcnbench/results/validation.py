"""Refuse a stored result or study that no run can have written, and name the field at fault.

The dataclasses in record.py and findings.py declare the fields. Here they become pydantic models,
which only check: what is loaded keeps the values that were stored.
"""

import math
import sys
from collections.abc import Collection
from dataclasses import MISSING, fields
from datetime import datetime
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import pydantic
from pydantic import AfterValidator, Field, TypeAdapter, ValidationError
from pydantic_core import core_schema

from gcnbench.base.errors import UsageError, one_line
from gcnbench.results.findings import Chart, Row, Series
from gcnbench.results.migrations import upgrade_row
from gcnbench.results.record import (
    FORMAT,
    STATUSES,
    Bounds,
    Bytes,
    Count,
    Operation,
    PositiveCount,
    Result,
    Share,
    flatten,
)

_STRICT = pydantic.ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)
_WANTED = {  # by the type of pydantic's error
    "string_type": "text",
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a finite number",
    "finite_number": "a finite number",
    "list_type": "a list",
    "dict_type": "a JSON object",
    "model_type": "a JSON object",
    "too_short": "one entry or more",
}


def _described(kind: Any, wanted: str) -> Any:
    """`kind`, with `wanted` as the message of whatever fails in it."""

    def schema(source: Any, handler: Any) -> Any:
        inner = handler(source)
        return core_schema.custom_error_schema(inner, "wanted", custom_error_message=wanted)

    return Annotated[kind, pydantic.GetPydanticSchema(schema)]


def _checked(kind: Any) -> Any:
    """An annotation of the standard library, with its `Bounds` in pydantic's terms."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated and isinstance(bounds := parts[1], Bounds):
        # Tools that rewrite JSON turn 1 into 1.0 and back, so a count may be either.
        limits = Field(ge=bounds.low, le=bounds.high, multiple_of=1 if bounds.whole else None)
        return _described(Annotated[float, limits], bounds.wanted)
    if origin in (Union, UnionType):
        return _checked(parts[0]) | None
    if origin is list:  # it may hold a million epochs, so stop at the first fault
        return Annotated[origin[_checked(parts[0])], Field(fail_fast=True)]
    return kind


def _object(required: Collection[str] = (), extra: Any = "ignore", **kinds: Any) -> Any:
    """The model of a JSON object. Releases differ in their keys, so most may be absent."""
    declared: Any = {
        key: (_checked(k), ... if key in required else None) for key, k in kinds.items()
    }
    return pydantic.create_model("Object", __config__=_STRICT | {"extra": extra}, **declared)


def _record(record: Any, required: Collection[str] = (), **narrower: Any) -> Any:
    """The model of a dataclass. `narrower` replaces the annotations that say too little."""
    no_default = [f.name for f in fields(record) if f.default is f.default_factory is MISSING]
    kinds = get_type_hints(record, include_extras=True) | narrower
    return _object([*no_default, *required], **kinds)


def _names_or_numbers(x: list[Any]) -> Any:
    kind = list[str] if x and isinstance(x[0], str) else list[float]
    return TypeAdapter(kind, config=_STRICT).validate_python(x)


def _same_length(series: Any) -> None:
    if not len(series.x) == len(series.y) == len(series.errors or series.y):
        raise ValueError("has an x, y and errors that differ in length")


_Date = _described(
    Annotated[str, AfterValidator(lambda text: text and datetime.fromisoformat(text))],
    "a time such as 2026-01-31T12:00:00+00:00",
)
_Config = _object(
    graph=_object(name=str, target=str | None, content=str | None, train_share=Share),
    model=_object(name=str, target=str | None),
    engine=_object(name=str, target=str),
    limits=_object(seconds=Annotated[float, Bounds("a time in seconds", 0, sys.float_info.max)]),
    train=dict,
    report=dict,
    tracking=dict,
    recipe=str | None,
    shape=str | None,
    mode=_described(Literal["train", "inference"], "train or inference"),
)
_MACHINE: dict[str, Any] = {
    "cpu": str | None,
    "gpu": str | None,
    "cores": Count | None,
    "memory_bytes": Bytes | None,
    "job_memory_bytes": Bytes | None,
    "job_minutes": float,
    "libraries": dict,
    "source": str | None,
}
_Flag = _described(bool | float | None, "true or false")  # pandas saves 1.0 beside nulls
_OPERATION = get_type_hints(Operation, include_extras=True)
_Operation = _object(required=_OPERATION, **_OPERATION)
_Result = _record(
    Result,
    status=_described(Literal[STATUSES], f"one of {', '.join(STATUSES)}"),
    disturbed=_Flag,
    stochastic=_Flag,
    profile_operations=list[_Operation] | None,  # type: ignore[valid-type]
    finished=_Date,
    config=_Config,
    machine=_object(**_MACHINE),
)

_Row = _record(Row, extra="forbid", runs=Count)
_Series = _record(
    Series,
    extra="forbid",
    x=Annotated[list, AfterValidator(_names_or_numbers)],
    errors=list[Annotated[float, Bounds("0 or more", 0, sys.float_info.max)] | None] | None,
)
_Panel = list[Annotated[_Series, AfterValidator(_same_length)]]  # type: ignore[valid-type]
_Scale = _described(Literal["linear", "log", "symlog"], "linear, log or symlog")
_Chart = _record(
    Chart,
    required=["panels"],
    extra="forbid",
    name=_described(Annotated[str, Field(pattern=r"^\w+$")], "one word"),  # it names a file
    panels=Annotated[dict[str, _Panel], Field(min_length=1)],
    x_scale=_Scale,
    y_scale=_Scale,
)
_STUDY: dict[str, Any] = {
    **dict.fromkeys(("study", "id", "title", "command"), str),
    "finished": _Date,
    "quick": bool,
    "machine": _object(["libraries"], **_MACHINE),
    "configs": Annotated[list[_Config], Field(min_length=1)],  # type: ignore[valid-type]
    "notes": dict[str, str],
    "rows": list[_Row],  # type: ignore[valid-type]
    "charts": list[_Chart],  # type: ignore[valid-type]
}
_Study = _object(required=_STUDY, **_STUDY)


def parse_result(data: Any) -> Result:
    """From a line of results.jsonl, decoded, and in today's form."""
    if not isinstance(data, dict) or not isinstance(data.get("format"), int):
        raise UsageError("it is not a gcnbench result")
    if data["format"] > FORMAT:
        raise UsageError(
            f"it has result format {data['format']}, and this gcnbench reads up to format "
            f"{FORMAT}; upgrade gcnbench"
        )
    _check_result(data, needed=("epoch_median_seconds", "epoch_seconds", "peak_cpu_bytes"))
    counts = {"repeat", "threads", "seed", "nodes", "edges"} & data.keys()  # they go into names
    return Result.from_dict(upgrade_row(data) | {name: int(data[name]) for name in counts})


def check_result(result: Result) -> None:
    """One that a caller made. If it finished, it needs no more than its median time."""
    _check_result(vars(result), needed=("epoch_median_seconds",))


def _check_result(data: dict[str, Any], needed: tuple[str, ...]) -> None:
    _validate(_Result, data)
    lacking = [name for name in needed if data.get(name) is None]
    if "epoch_seconds" in needed and data.get("epoch_seconds") == []:
        lacking.append("epoch_seconds")
    if data["status"] == "ok" and lacking:
        raise UsageError(f"its status is ok, but it lacks {', '.join(lacking)}")
    accuracies = data.get("validation_accuracies")
    if accuracies and len(accuracies) < len(data.get("epoch_seconds") or []):
        raise UsageError("it has fewer validation_accuracies than epoch_seconds")
    _check_finite({name: data.get(name) for name in ("config", "machine")})


def check_study(study: Any) -> None:
    _validate(_Study, study)
    for config in study["configs"]:
        _check_finite({"configs": config, "machine": study["machine"]})


def _check_finite(nested: dict[str, Any]) -> None:
    """For the keys that no model names, such as the options of a user's engine."""
    for name, value in flatten(nested).items():
        if isinstance(value, float) and not math.isfinite(value):
            raise UsageError(f"its {name} cannot be {value}; it has to be a finite number")


def _validate(model: Any, data: Any) -> None:
    try:
        model.model_validate(data)
    except ValidationError as error:
        raise UsageError(_cause(error.errors())) from None


def _cause(faults: list[Any]) -> str:
    """All that is missing, or else the first fault."""

    def place(fault: Any) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])
        return "".join(steps).removeprefix(".") or "content"

    if missing := [place(fault) for fault in faults if fault["type"] == "missing"]:
        return f"it lacks {', '.join(missing)}"
    fault = faults[0]
    if fault["type"] == "extra_forbidden":
        return f"its {place(fault)} is unknown"
    if fault["type"] == "value_error":
        return f"its {place(fault)} {fault['ctx']['error']}"
    shown = "null" if fault["input"] is None else one_line(repr(fault["input"]), 40)
    wanted = fault["msg"] if fault["type"] == "wanted" else _WANTED.get(fault["type"])
    return f"its {place(fault)} cannot be {shown}" + (f"; it has to be {wanted}" if wanted else "")


class Argument:
    """Checks a number that a caller gives by the rule of a result's field."""

    def __init__(self, kind: Any) -> None:
        self.kind, self.wanted = _checked(kind), get_args(kind)[1].wanted

    def fits(self, value: Any) -> bool:
        return TypeAdapter(self.kind).validator.isinstance_python(value, strict=True)


BYTES, COUNT, POSITIVE_COUNT = map(Argument, (Bytes, Count, PositiveCount))
