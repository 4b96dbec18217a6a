"""End work that waits for a child, once its time is up."""

import _thread
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def within(seconds: float, work: Callable[[], T]) -> T | None:
    """What `work` returns, or None if it took too long. Only for the main thread.

    It is ended as by Ctrl-C, after which no child lives on and no file is half written. A lower
    `limits.seconds` would instead make each probe another case, and store it as a timeout.
    """
    if seconds <= 0:
        return None
    expired = threading.Event()

    def interrupt() -> None:
        expired.set()
        _thread.interrupt_main()

    timer, done = threading.Timer(min(seconds, threading.TIMEOUT_MAX), interrupt), None
    try:
        timer.start()
        try:
            done = work()
        finally:
            timer.cancel()
            timer.join()
    except KeyboardInterrupt:
        if not expired.is_set():
            raise
    return done
