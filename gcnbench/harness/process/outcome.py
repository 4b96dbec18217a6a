"""How a child ended, and what it had measured by then."""

from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import Any, Self

from gcnbench.base.errors import (
    CorruptGraph,
    Diverged,
    Incorrect,
    Unsupported,
    UsageError,
    failed_allocation,
    one_line,
)
from gcnbench.results.record import NOT_INSTALLED


class NotInstalled(Unsupported):
    """An engine lacks its library. Resuming tries the case again."""

    def __init__(self, module: str | None, install: str) -> None:
        super().__init__(f"{NOT_INSTALLED}: {module}. Run: {install}")


class ExchangeFailed(Exception):
    """Most often another rank has ended, and the cause is to be found there."""


class Cause(StrEnum):
    """Why a child did not finish."""

    NOT_INSTALLED = auto()
    UNSUPPORTED = auto()
    INCORRECT = auto()
    DIVERGED = auto()
    ALLOCATION = auto()  # it was refused memory, or found its own peak over the limit
    MEMORY_LIMIT = auto()  # it was stopped for being over the limit
    KERNEL_KILL = auto()  # the out-of-memory killer
    TIME_LIMIT = auto()
    BAD_INPUT = auto()  # the user's to mend, as the error says
    DAMAGED_GRAPH = auto()  # the cached file, which can be made again
    BYSTANDER = auto()  # a rank that lost another
    CUT_SHORT = auto()  # a rank that was stopped for another's failure
    CRASH = auto()  # any other exception or death


_STATUS = {
    None: "ok",
    Cause.NOT_INSTALLED: "unsupported",
    Cause.UNSUPPORTED: "unsupported",
    Cause.INCORRECT: "incorrect",
    Cause.DIVERGED: "diverged",
    Cause.ALLOCATION: "oom",
    Cause.MEMORY_LIMIT: "oom",
    Cause.KERNEL_KILL: "oom",
    Cause.TIME_LIMIT: "timeout",
}


@dataclass(frozen=True)
class Outcome:
    cause: Cause | None = None  # None if it finished
    error: str | None = None  # for people; nothing is decided by its words
    measurements: dict[str, Any] = field(default_factory=dict)  # all that the child reported
    output: str = ""  # the end of what it printed

    @property
    def ok(self) -> bool:
        return self.cause is None

    @property
    def status(self) -> str:
        """As a result has it."""
        return _STATUS.get(self.cause, "crashed")

    def with_defaults(self, **measurements: Any) -> Self:
        return replace(self, measurements=measurements | self.measurements)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**{**data, "cause": data["cause"] and Cause(data["cause"])})

    @classmethod
    def from_exception(cls, error: Exception) -> Self:
        for kind, cause in (
            (NotInstalled, Cause.NOT_INSTALLED),
            (Unsupported, Cause.UNSUPPORTED),
            (Incorrect, Cause.INCORRECT),
            (Diverged, Cause.DIVERGED),
        ):
            if isinstance(error, kind):
                return cls(cause, one_line(str(error)))
        if isinstance(refusal := failed_allocation(error), MemoryError):
            return cls(Cause.ALLOCATION, one_line(str(refusal) or "an allocation failed"))
        if refusal:
            return cls(Cause.ALLOCATION, one_line(refusal))
        if isinstance(error, UsageError):
            return cls(Cause.BAD_INPUT, one_line(str(error), 1000))
        if isinstance(error, CorruptGraph):
            return cls(Cause.DAMAGED_GRAPH, one_line(error))
        if isinstance(error, ExchangeFailed):
            return cls(Cause.BYSTANDER, one_line(error))
        return cls(Cause.CRASH, one_line(error))
