"""Machine 0 plans, stores and reports as ever, and calls on the others for each case."""

from contextlib import suppress
from typing import Any

from gcnbench.case import Case
from gcnbench.cli.main import main
from gcnbench.distributed.launcher import RUN_RANKS, Outcome, merged
from gcnbench.distributed.torchrun.attempt import own_ranks, post_outcomes
from gcnbench.distributed.torchrun.board import Board, MachineLost
from gcnbench.errors import UsageError
from gcnbench.runner.supervise import OnPhase


def lead(board: Board, words: list[str]) -> int:
    given = {word.partition("=")[0].lstrip("+") for word in words}
    defaults = {"engine": "distributed", "engine.workers": board.total}
    leader = _Leader(board)
    RUN_RANKS.set(leader.run)
    try:
        return main([*words, *(f"{k}={v}" for k, v in defaults.items() if k not in given)])
    finally:
        leader.dismiss()


class _Leader:
    def __init__(self, board: Board) -> None:
        self.board, self.orders = board, 0

    def run(self, case: Case, request: dict[str, Any], on_phase: OnPhase) -> Outcome:
        board, workers = self.board, case.engine.options.get("workers")
        if workers != board.total:
            raise UsageError(
                f"engine.workers={workers}: torchrun has placed {board.total} ranks; leave the key "
                "out, or change --nnodes or --nproc-per-node"
            )
        order, self.orders = self.orders, self.orders + 1
        try:
            board.post(f"order/{order}", request)
            with own_ranks(board, order, case, request, on_phase) as own:
                post_outcomes(board, order, own)
                notes = [board.read(f"outcomes/{order}/{k}") for k in range(board.machines)]
            fields = merged([outcome for note in notes for outcome in note])
        except MachineLost as error:
            fields = {"status": "crashed", "error": str(error), "workers": workers}
        finally:
            with suppress(MachineLost):
                board.post(f"end/{order}")
        return {**fields, "machines": board.machines}

    def dismiss(self) -> None:
        """The store may end with us, so the others must have read this before we go."""
        with suppress(MachineLost):
            self.board.post(f"order/{self.orders}", None)
            for machine in range(1, self.board.machines):
                self.board.read(f"left/{machine}")
