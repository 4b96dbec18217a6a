"""How a field declares itself a config key. Standard library only, since the worker reads specs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Key:
    """Stands in `Annotated[int, Key(...)]`. The field gives the type and the default."""

    meaning: str  # for --help and docs/keys.md
    ge: float | None = None
    gt: float | None = None
    le: float | None = None
    lt: float | None = None
    always_in_id: bool = False  # format 1 hashed it even at its default; never set it on a new key
