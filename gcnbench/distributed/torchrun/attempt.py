"""One machine's part in one case."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gcnbench.case import Case
from gcnbench.distributed.launcher import Outcome, with_limits
from gcnbench.distributed.torchrun.board import LOOK_SECONDS, Board
from gcnbench.runner.supervise import OnPhase, supervise_together

LOG_CHARACTERS = 2**14  # of each rank; the store refuses a note of several MiB


@contextmanager
def own_ranks(
    board: Board, order: int, case: Case, request: dict[str, Any], on_phase: OnPhase
) -> Iterator[list[Outcome]]:
    """Gives their outcomes. Leave it only once no other machine's ranks can need them."""
    next_look = 0.0

    def called_off() -> bool:
        nonlocal next_look
        if time.monotonic() < next_look:
            return False
        next_look = time.monotonic() + LOOK_SECONDS
        return board.has(f"end/{order}")

    jobs = board.placement(order).jobs(case, request)
    with supervise_together(jobs, on_phase, called_off) as outcomes:
        yield with_limits(outcomes, jobs)


def post_outcomes(board: Board, order: int, outcomes: list[Outcome]) -> None:
    if any(outcome.get("status") != "ok" for outcome in outcomes):
        board.post(f"end/{order}")
    short = [{**one, "output": one.get("output", "")[-LOG_CHARACTERS:]} for one in outcomes]
    board.post(f"outcomes/{order}/{board.machine}", short)
