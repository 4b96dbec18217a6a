"""Standard output and error that a command can lose without losing its work."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any


class Stream:
    """After its first failure, what is written goes nowhere."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream
        self.failure: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        try:
            self.stream.write(text)
            self.stream.flush()
        except OSError as error:
            self.failure = error
            with open(os.devnull, "w") as nowhere:  # so that the flush at exit succeeds too
                os.dup2(nowhere.fileno(), self.stream.fileno())
        return len(text)


@contextmanager
def dispensable_streams() -> Iterator[Stream]:
    """Gives standard output."""
    with ExitStack() as stack:
        # A closed stream is None. Opening its stand-in keeps other files off its descriptor.
        out, err = (
            Stream(stream or stack.enter_context(open(os.devnull, "w", encoding="utf-8")))
            for stream in (sys.stdout, sys.stderr)
        )
        stack.enter_context(redirect_stdout(out))
        stack.enter_context(redirect_stderr(err))
        yield out
