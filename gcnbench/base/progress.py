"""How far a long step has come, for whoever is watching."""

import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TextIO, TypeVar

QUIET_SECONDS, REFRESH_SECONDS = 2.0, 1.0

Piece = TypeVar("Piece", bound=Sized)
Show = Callable[[str], None]  # is given "" once the step is over

_show: ContextVar[Show | None] = ContextVar("show", default=None)


@contextmanager
def showing(show: Show) -> Iterator[None]:
    """For the steps of this thread."""
    token = _show.set(show)
    try:
        yield
    finally:
        _show.reset(token)


def tell(text: str) -> None:
    if show := _show.get():
        show(text)


def tracked(step: str, pieces: Iterable[Piece], total: int) -> Iterator[Piece]:
    """The pieces, whose lengths add up to about `total`. A quick step shows nothing."""
    start, done, shown = time.monotonic(), 0, False
    due = start + QUIET_SECONDS
    for piece in pieces:
        done += len(piece)
        yield piece
        if 0 < done < total and (now := time.monotonic()) >= due:
            left = (now - start) * (total - done) / done
            rounded = f"{left / 60:.0f} min" if left > 120 else f"{left:.0f} s"
            tell(f"{step}: {100 * done // total}%, {rounded} left")
            due, shown = now + REFRESH_SECONDS, True
    if shown:
        tell("")


class Line:
    """One line that rewrites itself, where a person is watching."""

    def __init__(self, quiet: bool = False) -> None:
        self.stream, self.width = None if quiet else _watched_stream(), 0

    def show(self, text: str) -> None:
        if self.stream:
            # Two more columns cover the ^C that a terminal echoes. A wrapped line would pile up.
            line = text.ljust(self.width + 2)[: shutil.get_terminal_size().columns - 1]
            self.width = len(text)
            print(f"\r{line}", end="" if text else "\r", file=self.stream, flush=True)

    def close(self) -> None:
        if self.stream and self.width:
            print(file=self.stream, flush=True)


def _watched_stream() -> TextIO | None:
    if type(sys.stdout).__module__.startswith("ipykernel"):  # a notebook shows stderr as an error
        return sys.stdout
    return sys.stderr if sys.stderr and sys.stderr.isatty() else None
