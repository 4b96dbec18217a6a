"""Pick the command, and turn errors and signals into an exit status."""

import io
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, NoReturn

from gcnbench.base.errors import HungUp, UsageError, one_line, suggestion
from gcnbench.base.progress import Line, showing
from gcnbench.cli.arguments import make_parsers
from gcnbench.cli.help import epilog
from gcnbench.cli.streams import dispensable_streams

if TYPE_CHECKING:
    from gcnbench.harness.ranks.launcher import RankLauncher


class Terminated(KeyboardInterrupt):
    """SIGTERM, which ends a command as Ctrl-C does."""


def _terminate(*_: object) -> NoReturn:
    raise Terminated


def _hang_up(number: int, _: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)  # the terminal and the shell each send one
    raise HungUp


def main(arguments: Sequence[str] | None = None, launcher: "RankLauncher | None" = None) -> int:
    """`launcher` starts the ranks of each case, if not as children on this machine."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # names and notes come in any script
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, _terminate)
    # A shell starts background jobs with SIGINT ignored; `kill -INT` should work on them too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, _hang_up)
    with dispensable_streams() as out:
        status = _run(sys.argv[1:] if arguments is None else arguments, launcher)
        if out.failure and not isinstance(out.failure, BrokenPipeError):
            cause = f"cannot write to standard output ({out.failure.strerror})"
            print(f"gcnbench: {cause}; the command went on without it", file=sys.stderr)
            return status or 2
    return status


def _parse(arguments: Sequence[str]) -> Namespace:
    # A script that was saved on Windows ends the last word of each line with a carriage return.
    words = [word.rstrip("\r\n") for word in arguments if word not in ("\r", "\r\n")]
    top, sweep, commands = make_parsers()
    # argparse cannot let options stand among overrides below a subparser, so we pick it here.
    if words and words[0] in commands:
        return commands[words[0]].parse_intermixed_args(words[1:])
    if {"-h", "--help", "help"} & set(words):
        top.epilog = epilog()
        return top.parse_args(["--help"])
    if words and words[0].isalpha():
        hint = suggestion(words[0], commands)
        raise UsageError(f"{words[0]}: not a command, nor KEY=VALUE.{hint} See gcnbench --help.")
    return sweep.parse_intermixed_args(words)


def _command(name: str | None) -> Callable[[Namespace], int]:
    """Imported only now, so that a command pays only for its own libraries."""
    match name:
        case "size":
            from gcnbench.cli.size import run
        case "capacity":
            from gcnbench.cli.sweep import capacity as run
        case "predict":
            from gcnbench.cli.predict import run
        case "compare":
            from gcnbench.cli.compare import run
        case "inspect":
            from gcnbench.cli.inspect import run
        case "study":
            from gcnbench.cli.sweep import study as run
        case "report":
            from gcnbench.cli.report import run
        case "ui":
            from gcnbench.cli.tracking import ui as run
        case "sync":
            from gcnbench.cli.tracking import sync as run
        case _:
            from gcnbench.cli.sweep import sweep as run
    return run


def _run(arguments: Sequence[str], launcher: "RankLauncher | None") -> int:
    try:
        try:
            options = _parse(arguments)
        except SystemExit:  # after --help or --version
            return 0
        options.launcher = launcher
        with closing(Line()) as line, showing(line.show):
            return _command(options.command)(options)
    except UsageError as error:
        print(f"gcnbench: {one_line(str(error), 1000)}", file=sys.stderr)
        return 2
    except HungUp:
        return 129
    except Terminated:
        return 128 + signal.SIGTERM
    except KeyboardInterrupt:
        return 130
