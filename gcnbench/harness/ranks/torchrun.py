"""Ranks on several machines, whose harnesses torchrun has started.

Machine 0, the leader, numbers its attempts at cases, and all keep in step through these keys:

    request/N     what to run, from the leader; None when there is no more
    outcomes/N/M  those of the ranks of machine M
    end/N         a rank has failed, or the leader has all outcomes: any others may be stopped
    left/M        machine M has read the last request
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from itertools import count
from typing import Any

from gcnbench.base.errors import UsageError
from gcnbench.base.resources import memory_limit
from gcnbench.harness.case import Case
from gcnbench.harness.process.outcome import Cause, Outcome
from gcnbench.harness.process.supervise import OnPhase, ignore, supervise_together
from gcnbench.harness.ranks.launcher import RankLauncher, merge_ranks, rank_jobs
from gcnbench.harness.ranks.rendezvous import POLL_SECONDS, MachineLost, RendezvousStore

LOG_CHARACTERS = 2**14  # of each rank; the store refuses a value of several MiB


@dataclass
class Attempt:
    """One machine's part in one attempt at a case."""

    store: RendezvousStore
    number: int
    _next_poll: float = 0.0

    @contextmanager
    def own_ranks(
        self, case: Case, request: dict[str, Any], on_phase: OnPhase = ignore
    ) -> Iterator[list[Outcome]]:
        """Gives their outcomes. Leave it only once no other machine's ranks can need them."""
        rendezvous = self.store.address(f"ranks/{self.number}")
        jobs = rank_jobs(case, request, self.store.ranks, self.store.world_size, rendezvous)
        with supervise_together(jobs, on_phase, self._has_ended) as outcomes:
            yield outcomes

    def publish(self, outcomes: list[Outcome]) -> None:
        if any(not one.ok or "profile_error" in one.measurements for one in outcomes):
            self.end()
        short = [asdict(replace(one, output=one.output[-LOG_CHARACTERS:])) for one in outcomes]
        self.store.set(f"outcomes/{self.number}/{self.store.machine}", short)

    def gather(self) -> list[Outcome]:
        """Those of every rank, once all machines have published theirs."""
        keys = (f"outcomes/{self.number}/{machine}" for machine in range(self.store.machines))
        return [Outcome.from_dict(outcome) for key in keys for outcome in self.store.get(key)]

    def end(self) -> None:
        self.store.set(f"end/{self.number}")

    def wait_for_end(self) -> None:
        self.store.get(f"end/{self.number}")

    def _has_ended(self) -> bool:
        if time.monotonic() < self._next_poll:
            return False
        self._next_poll = time.monotonic() + POLL_SECONDS
        return self.store.has(f"end/{self.number}")


class TorchrunLauncher(RankLauncher):
    """The leader's: it starts this machine's ranks, and has the followers start theirs."""

    def __init__(self, store: RendezvousStore) -> None:
        self.store, self._numbers = store, count()

    def run_ranks(self, case: Case, request: dict[str, Any], on_phase: OnPhase) -> Outcome:
        store, workers = self.store, case.ranks
        if workers != store.world_size:
            raise UsageError(
                f"engine.workers={workers}: torchrun has placed {store.world_size} ranks; leave "
                "the key out, or change --nnodes or --nproc-per-node"
            )
        attempt = Attempt(store, next(self._numbers))
        limit = memory_limit(case.limits.memory, len(store.ranks))  # if no rank tells its own
        try:
            store.set(f"request/{attempt.number}", request)
            with attempt.own_ranks(case, request, on_phase) as outcomes:
                attempt.publish(outcomes)
                outcome = merge_ranks(attempt.gather())
        except MachineLost as error:
            outcome = Outcome(Cause.CRASH, str(error))
        finally:
            with suppress(MachineLost):
                attempt.end()
        return outcome.with_defaults(workers=workers, machines=store.machines, limit_bytes=limit)

    def close(self) -> None:
        """The store may end with us, so the followers must have read this before we go."""
        with suppress(MachineLost):
            self.store.set(f"request/{next(self._numbers)}", None)
            for machine in range(1, self.store.machines):
                self.store.get(f"left/{machine}")


def leaders_requests(store: RendezvousStore) -> Iterator[tuple[Attempt, dict[str, Any]]]:
    """For a follower: what `TorchrunLauncher` asks for, until it is closed."""
    for number in count():
        if (request := store.get(f"request/{number}")) is None:
            break
        yield Attempt(store, number), request
    store.set(f"left/{store.machine}")
