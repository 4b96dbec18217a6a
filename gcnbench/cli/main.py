"""Pick the command, and turn errors and signals into an exit status."""

import importlib
import io
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from gcnbench.cli.help import HELP
from gcnbench.cli.streams import dispensable_streams
from gcnbench.errors import HungUp, UsageError, one_line
from gcnbench.version import __version__

COMMANDS = ("report", "ui", "sync", "capacity", "predict", "compare", "inspect", "study")


class Terminated(KeyboardInterrupt):
    """SIGTERM, which ends a command as Ctrl-C does."""


def _terminate(*_: object) -> NoReturn:
    raise Terminated


def _hang_up(number: int, _: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)  # the terminal and the shell each send one
    raise HungUp


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # names and notes come in any script
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, _terminate)
    # A shell starts background jobs with SIGINT ignored; `kill -INT` should work on them too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, _hang_up)
    with dispensable_streams() as out:
        status = _run(list(sys.argv[1:] if arguments is None else arguments))
        if out.failure and not isinstance(out.failure, BrokenPipeError):
            cause = f"cannot write to standard output ({out.failure.strerror})"
            print(f"gcnbench: {cause}; the command went on without it", file=sys.stderr)
            return status or 2
    return status


def _run(words: list[str]) -> int:
    command = words.pop(0) if words and words[0] in COMMANDS else "sweep"
    if command == "sweep" and {"-h", "--help", "help", "--version"} & set(words):
        print(f"gcnbench {__version__}\n" if "--version" in words else HELP, end="")
        return 0
    try:
        # Imported on demand, so that each command pays only for its own libraries.
        return importlib.import_module(f"gcnbench.cli.{command}").run(words)
    except UsageError as error:
        print(f"gcnbench: {one_line(str(error), 1000)}", file=sys.stderr)
        return 2
    except HungUp:
        return 129
    except Terminated:
        return 128 + signal.SIGTERM
    except KeyboardInterrupt:
        return 130
