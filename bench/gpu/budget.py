"""A hard end for a part, whatever it is waiting for."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn


class _TimeIsUp(BaseException):
    """As with Ctrl-C, children are ended on the way out, and no case is blamed for it."""


def _ring(*_: object) -> NoReturn:
    raise _TimeIsUp


@contextmanager
def within(seconds: float) -> Iterator[None]:
    """Leaves the block when the time is up."""
    earlier = signal.signal(signal.SIGALRM, _ring)
    with suppress(_TimeIsUp):
        try:
            signal.setitimer(signal.ITIMER_REAL, max(seconds, 1e-3))
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, earlier)
