"""End work that waits for a child, once its time is up."""

import _thread
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, TypeVar

T = TypeVar("T")

_ALARM = getattr(signal, "SIGALRM", signal.SIGABRT)  # Windows lacks the first


class _TimeIsUp(BaseException):
    """As with Ctrl-C, no child lives on, no file is half written and no case is blamed."""


def within(seconds: float, work: Callable[[], T]) -> T | None:
    """What `work` returns, or None if it took too long. Only for the main thread.

    A lower `limits.seconds` would instead make each case another, and store it as a timeout.
    """
    if seconds <= 0:
        return None
    wait, done = min(seconds, threading.TIMEOUT_MAX), None
    timer = threading.Timer(wait, _ring, [threading.get_ident()])
    earlier = signal.signal(_ALARM, _give_up)
    try:
        with suppress(_TimeIsUp):
            try:
                timer.start()
                done = work()
            finally:
                timer.cancel()
                timer.join()
    finally:
        signal.signal(_ALARM, earlier)
    return done


def _ring(thread: int) -> None:
    if sys.platform == "win32":
        _thread.interrupt_main(_ALARM)
    else:  # only a real signal ends a call that blocks
        signal.pthread_kill(thread, _ALARM)


def _give_up(*_: object) -> NoReturn:
    raise _TimeIsUp
