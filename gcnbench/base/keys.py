"""How a field declares itself a config key. Standard library only, since the worker reads specs.

    heads: Annotated[int, Key("Heads of each hidden layer", ge=1)] = 8

That line, in a dataclass or among a function's parameters, is all there is of the key. Hydra's
defaults, the validation, the message for a wrong value and `--help` are made from it.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields, is_dataclass
from typing import Annotated, Any, NamedTuple, get_args, get_origin


@dataclass(frozen=True)
class Key:
    """Stands in `Annotated[int, Key(...)]`. The field gives the type and the default."""

    meaning: str  # for --help and docs/keys.md
    ge: float | None = None
    gt: float | None = None
    le: float | None = None
    lt: float | None = None
    pattern: str | None = None  # a regular expression that text has to hold
    size: bool = False  # a number of bytes, which may be written as 512MiB
    auto: bool = False  # the default is written `auto`, and is found when it is needed
    verbatim: bool = False  # free text, which Hydra's override grammar does not see
    # For a notation of the key's own: gives the value, or None if it cannot be read.
    read: Callable[[Any], Any] | None = None
    wanted: str = ""  # what to give instead of a wrong value, where type and bounds do not say it


class Declaration(NamedTuple):
    type: Any
    key: Key
    default: Any

    @property
    def written_default(self) -> Any:
        """As one would write it in YAML."""
        if self.key.auto:
            return "auto"
        if self.key.size and self.default:
            return f"{self.default / 2**30:g}GiB"
        whole = isinstance(self.default, float) and self.default.is_integer()
        return int(self.default) if whole else self.default


@functools.cache
def keys_of(owner: Any, prefix: str = "") -> dict[str, Declaration]:
    """The keys among a dataclass's fields or a function's parameters."""
    if is_dataclass(owner):
        found = [
            (f.name, f.type, f.default if f.default_factory is MISSING else f.default_factory())
            for f in fields(owner)
        ]
    else:
        parameters = inspect.signature(owner).parameters.values()
        found = [(p.name, p.annotation, p.default) for p in parameters]
    return {
        prefix + name: Declaration(get_args(annotation)[0], mark, default)
        for name, annotation, default in found
        if get_origin(annotation) is Annotated
        for mark in get_args(annotation)[1:]
        if isinstance(mark, Key)
    }
