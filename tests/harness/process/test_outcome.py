"""An exception's class gives the cause, and the cause gives the status."""

import errno
import json
from dataclasses import asdict

import pytest

from gcnbench import Unsupported, UsageError
from gcnbench.base.errors import CorruptGraph, Diverged, Incorrect
from gcnbench.harness.process.outcome import Cause, ExchangeFailed, NotInstalled, Outcome


@pytest.mark.parametrize(
    ("error", "cause", "status", "message"),
    [
        (NotInstalled("dgl", "get it"), "not_installed", "unsupported", "not installed: dgl. Run"),
        (Unsupported("not installed, or so"), "unsupported", "unsupported", "not installed, or"),
        (Incorrect("the\nloss"), "incorrect", "incorrect", "the loss"),
        (Diverged("too large"), "diverged", "diverged", "too large"),
        (MemoryError(), "allocation", "oom", "an allocation failed"),
        (UsageError("no such file"), "bad_input", "crashed", "no such file"),
        (CorruptGraph("bad CRC"), "damaged_graph", "crashed", "CorruptGraph: bad CRC"),
        (ExchangeFailed("reset"), "bystander", "crashed", "ExchangeFailed: reset"),
        (KeyError("bad_input"), "crash", "crashed", "KeyError: 'bad_input'"),
    ],
)
def test_an_exception_becomes_an_outcome_that_survives_the_pipe(error, cause, status, message):
    sent = json.dumps(asdict(Outcome.from_exception(error)))
    outcome = Outcome.from_dict(json.loads(sent))
    assert outcome.cause is Cause(cause) and outcome.status == status
    assert outcome.error.startswith(message)


def caused_by(cause, suppress=False):
    try:
        try:
            raise cause
        except Exception:
            if suppress:
                raise KeyError("other") from None
            raise KeyError("other")  # noqa: B904
    except KeyError as error:
        return error


class OutOfMemoryError(RuntimeError):
    """Named and derived like torch's."""


@pytest.mark.parametrize(
    ("error", "out_of_memory"),
    [
        (RuntimeError("Triton Error [CUDA]: out of memory"), True),
        (RuntimeError("CUDA driver error: out of memory"), True),
        (RuntimeError("CUDA error: out of memory"), True),
        (RuntimeError(f"NCCL error {'.' * 500}\nLast error:\nCuda failure 2 'x'"), True),
        (RuntimeError("Cuda failure 217 'peer access is not supported'"), False),
        (OutOfMemoryError("in any words"), True),
        (OSError(errno.ENOMEM, "Nicht genügend Hauptspeicher"), True),
        (caused_by(MemoryError()), True),
        (caused_by(MemoryError(), suppress=True), False),
        (FileNotFoundError(errno.ENOENT, "No such file", "CUDA out of memory.txt"), False),
        (NameError("name 'OutOfMemoryError' is not defined"), False),
        (ValueError("Cannot allocate memory to a negative rank"), False),
    ],
)
def test_out_of_memory_is_told_by_the_exception_first(error, out_of_memory):
    assert (Outcome.from_exception(error).cause is Cause.ALLOCATION) is out_of_memory


def test_a_rank_that_runs_out_of_memory_in_an_exchange_is_no_bystander():
    error = ExchangeFailed("NCCL error")
    error.__cause__ = RuntimeError("Cuda failure 'out of memory'")
    assert Outcome.from_exception(error).status == "oom"
