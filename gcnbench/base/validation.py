"""Check values against their declarations. pydantic decides, and the message says what to give."""

import functools
import os
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, NoReturn, TypeVar, cast, get_args, get_origin

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError

from gcnbench.base.errors import UsageError
from gcnbench.base.keys import Declaration, Key, keys_of
from gcnbench.base.units import parse_bytes

Spec = TypeVar("Spec")
LARGEST_COUNT = 2**31 - 1  # for a whole number that declares no bound of its own


def refuse(key: str, value: Any, remedy: str) -> NoReturn:
    shown = str(value).lower() if isinstance(value, bool) else "null" if value is None else value
    raise UsageError(f"{key}={shown}: {remedy}")


def read_spec(spec: type[Spec], section: dict[str, Any], prefix: str, **others: Any) -> Spec:
    """The dataclass, from its keys in a section of the config and from its `others` fields."""
    keys = keys_of(cast(Any, spec)).items()
    return spec(**{name: read_key(section, prefix, name, key) for name, key in keys} | others)


def read_key(section: dict[str, Any], prefix: str, name: str, declaration: Declaration) -> Any:
    """A number is also written back in its normal form, which results store and ids hash."""
    value = validated(prefix + name, section.get(name, declaration.written_default), declaration)
    if isinstance(value, int | float) and not declaration.key.read:
        section[name] = value
    return value


def validated(name: str, value: Any, declaration: Declaration) -> Any:
    kind, key, _ = declaration
    optional = NoneType in get_args(kind)
    if (value is None and (optional or key.read)) or (key.auto and optional and value == "auto"):
        return None
    kind = get_args(kind)[0] if optional else kind
    # A name or a path may hold bytes that are no UTF-8, which pydantic would refuse as text.
    is_text = kind in (str, Path) and isinstance(value, str) and not key.read
    try:
        valid = _adapter(kind, key).validate_python(_as_utf_8(value) if is_text else value)
    except ValidationError as error:
        fault = error.errors()[0]
        if kind is int and fault["type"] == "less_than_equal":
            refuse(name, _whole(value), f"give at most {fault['ctx']['le']:,}")
        refuse(name, value, f"give {key.wanted or _wanted(kind, key)}")
    if kind is Path:
        return _path(name, value, key.wanted)
    return value if is_text else valid


@functools.cache
def _adapter(kind: Any, key: Key) -> TypeAdapter[Any]:
    """Types are strict, or `true` would pass for 1. Numbers may come as text, as from `oc.env`."""
    bounds: dict[str, Any] = {"ge": key.ge, "gt": key.gt, "le": key.le, "lt": key.lt}
    rules: tuple[Any, ...]
    if key.read:
        kind, rules = Any, (AfterValidator(key.read), AfterValidator(_not_none))
    elif key.size:
        rules = Field(**bounds), BeforeValidator(lambda value: parse_bytes(str(value)))
    elif kind is int:
        bounds["le"] = LARGEST_COUNT if key.le is None else key.le
        rules = Field(**bounds), BeforeValidator(_whole)
    elif kind is float:
        rules = Field(**bounds, allow_inf_nan=False), BeforeValidator(_number)
    elif kind in (str, Path):
        kind, rules = str, (Field(pattern=r"\S" if kind is Path else key.pattern),)
    else:
        rules = (Field(),)
    return TypeAdapter(Annotated[kind, *rules], config={"strict": True})


def _as_utf_8(text: str) -> str:
    return text.encode(errors="replace").decode()


def _not_none(value: Any) -> Any:
    if value is None:
        raise ValueError
    return value


def _number(value: Any) -> Any:
    return float(value) if isinstance(value, str) else value


def _whole(value: Any) -> Any:
    """`1e6` is a float to Hydra."""
    number = _number(value)
    return int(number) if isinstance(number, float) and number.is_integer() else number


def _path(name: str, text: str, wanted: str) -> Path:
    path = Path(text)
    home = path.parts[0] if str(path).startswith("~") else None
    if home and not os.path.isdir(os.path.expanduser(home)):
        refuse(name, text, f"{home} is no user's home folder here; give {wanted} without the ~")
    return Path(os.path.expanduser(path))


def _wanted(kind: Any, key: Key) -> str:
    if key.size:
        return "a size such as 512MiB or 4GB, or a number of bytes"
    if get_origin(kind) is Literal:
        return " or ".join(map(str, get_args(kind)))
    if kind not in (int, float):
        return {bool: "true or false", str: "text"}.get(kind, "names with their values")
    noun = "a whole number" if kind is int else "a share" if 1 in (key.le, key.lt) else "a number"
    ge, gt, le, lt = (
        None if bound is None else f"{bound:g}".replace("e+0", "e").replace("e+", "e")
        for bound in (key.ge, key.gt, key.le, key.lt)
    )
    if kind is int or not (le or lt):  # a count that is too large has its own message
        return f"{noun}, {ge} or more" if ge else f"{noun} above {gt}" if gt else noun
    if ge and le:
        return f"{noun} from {ge} to {le}"
    lower = f" from {ge}," if ge else f" above {gt}," if gt else ""
    return f"{noun}{lower} up to {le}" if le else f"{noun}{lower} below {lt}"
