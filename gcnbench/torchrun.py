"""`torchrun -m gcnbench.torchrun`: `engine=distributed` across machines.

The first process on each machine is its harness, and starts that machine's ranks afresh for every
case. Machine 0 leads: it runs the ordinary command. The others follow, and write no results.
"""

import os
import sys
from contextlib import closing
from dataclasses import replace
from typing import Any

from gcnbench.base.errors import UsageError
from gcnbench.cli.main import main as run_command
from gcnbench.harness.case import Case
from gcnbench.harness.config.overrides import given_keys
from gcnbench.harness.process.outcome import Cause, Outcome
from gcnbench.harness.ranks.rendezvous import MachineLost, RendezvousStore
from gcnbench.harness.ranks.torchrun import Attempt, TorchrunLauncher, leaders_requests
from gcnbench.harness.runner.graph_cache import GraphCache
from gcnbench.harness.runner.planning import make_plan

USAGE = "gcnbench: start this with: torchrun [its options] -m gcnbench.torchrun [KEY=VALUE ...]"
OWN_KEYS = "cache_dir", "cache_size", "data_dir"  # the leader's command decides the rest


def main(words: list[str]) -> int:
    if "GROUP_WORLD_SIZE" not in os.environ:
        print(USAGE, file=sys.stderr)
        return 2
    if os.environ["LOCAL_RANK"] != "0":
        return 0
    try:
        given = given_keys(words)
    except UsageError as error:
        print(f"gcnbench: {error}", file=sys.stderr)
        return 2
    store = RendezvousStore()
    return _follow(store, given) if store.machine else _lead(store, words, given)


def _lead(store: RendezvousStore, words: list[str], given: dict[str, str]) -> int:
    defaults = {"engine": "distributed", "engine.workers": store.world_size}
    added = [f"{key}={value}" for key, value in defaults.items() if key not in given]
    with closing(TorchrunLauncher(store)) as launcher:
        return run_command([*words, *added], launcher)


def _follow(store: RendezvousStore, given: dict[str, str]) -> int:
    overrides = [f"{key}={value}" for key, value in given.items() if key in OWN_KEYS]
    try:
        for attempt, request in leaders_requests(store):
            _run_own_ranks(attempt, request, overrides)
    except MachineLost as error:
        print(f"gcnbench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _run_own_ranks(attempt: Attempt, request: dict[str, Any], overrides: list[str]) -> None:
    """On a shared file system the leader has cached the graph. Otherwise it is made again here."""
    case, import_paths = Case.from_dict(request["case"]), tuple(request["import_paths"])
    try:
        graphs = GraphCache(replace(make_plan(overrides).settings, import_paths=import_paths))
        file = graphs.file(case)
        graph = graphs.provide(case, file)
    except UsageError as error:
        graph = Outcome(Cause.BAD_INPUT, str(error), {"phase": "graph"})
    if not graph.ok:
        attempt.publish([graph] * len(attempt.store.ranks))
        return
    with attempt.own_ranks(case, {**request, "graph_file": str(file)}) as outcomes:
        if any(outcome.cause is Cause.DAMAGED_GRAPH for outcome in outcomes):
            graphs.discard(file)  # before the leader hears of it, and tries again
        attempt.publish(outcomes)
        attempt.wait_for_end()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
