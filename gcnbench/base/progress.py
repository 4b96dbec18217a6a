"""How far a long step has come, for whoever is watching."""

import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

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
