"""Every other machine runs its ranks of whatever case the leader names, and writes no results."""

import sys
from dataclasses import replace
from itertools import count
from typing import Any

from gcnbench.case import Case
from gcnbench.config.planning import make_plan
from gcnbench.distributed.torchrun.attempt import own_ranks, post_outcomes
from gcnbench.distributed.torchrun.board import Board, MachineLost
from gcnbench.errors import UsageError
from gcnbench.runner.graph_cache import GraphCache

OWN_KEYS = ("cache_dir=", "cache_size=", "data_dir=")  # the leader's command decides the rest


def follow(board: Board, words: list[str]) -> int:
    keys = [word for word in words if word.startswith(OWN_KEYS)]
    try:
        for order in count():
            if (request := board.read(f"order/{order}")) is None:
                break
            _serve(board, order, request, keys)
        board.post(f"left/{board.machine}")
    except MachineLost as error:
        print(f"gcnbench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _serve(board: Board, order: int, request: dict[str, Any], keys: list[str]) -> None:
    """On a shared file system the leader has cached the graph. Otherwise it is made again here."""
    case = Case.from_dict(request["case"])
    try:
        settings = replace(make_plan(keys).settings, import_paths=tuple(request["import_paths"]))
        graphs = GraphCache(settings)
        graph = graphs.provide(case)
    except UsageError as error:
        graph = {"status": "crashed", "phase": "graph", "error": str(error)}
    if graph["status"] != "ok":
        post_outcomes(board, order, [graph] * len(board.ranks))
        return
    request = {**request, "graph_file": str(graphs.file(case))}
    with own_ranks(board, order, case, request, lambda _: None) as outcomes:
        if any(outcome.get("corrupt_graph") for outcome in outcomes):
            graphs.discard(graphs.file(case))
        post_outcomes(board, order, outcomes)
        board.read(f"end/{order}")
