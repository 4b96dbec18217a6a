"""Which stored results still hold, so that a resumed sweep need not measure them again."""

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace

from gcnbench.base.resources import memory_limit, memory_room, ulimit
from gcnbench.harness.case import Case
from gcnbench.harness.runner.fingerprint import code_hash
from gcnbench.harness.runner.machine import free_gpu_memory, present_code
from gcnbench.harness.runner.plan import Planned, Settings
from gcnbench.results.analysis.disk import SAME_LIMIT
from gcnbench.results.identity import stored_case
from gcnbench.results.record import CANNOT_FIT, NOT_INSTALLED, Result, ResultKey
from gcnbench.results.store import ResultStore


class Resume:
    def __init__(self, store: ResultStore, settings: Settings, in_jobs: bool) -> None:
        """`in_jobs`: a launcher runs the cases, so this process's limits say nothing of theirs."""
        self.store, self.settings, self.in_jobs = store, settings, in_jobs
        self.earlier, self.code = dict(store.results), present_code()
        self._of_other_code: dict[Hashable, list[ResultKey]] = defaultdict(list)
        for result in self.earlier.values():
            for case in (result.case_id, stored_case(result.config)) * (result.code != self.code):
                self._of_other_code[case, result.repeat].append(result.key)
        self._time_limits = sorted({r.time_limit for r in self.earlier.values() if r.time_limit})
        self._free_gpu_memory = functools.cache(free_gpu_memory)

    def standing(self, case: Case, repeat: int) -> Result | None:
        """The stored result, unless another try could end differently."""
        if own := self._own(case, repeat):
            return own if self._holds(own, case) else None
        finished = (r for r in self._with_less_time(case, repeat) if r.status != "timeout")
        return next((result for result in finished if self._holds(result, case)), None)

    def latest(self, case: Case, repeat: int) -> Result:
        """Of a case that a sweep is done with."""
        own = self._own(case, repeat)
        return own or self.standing(case, repeat) or self._with_less_time(case, repeat)[0]

    def of_other_code(self, planned: Planned, repeat: int) -> list[Result]:
        """Rows that an earlier run stored, which stay beside those of the present code."""
        cases = planned.case.id, stored_case(planned.config)
        keys = (key for case in cases for key in self._of_other_code.get((case, repeat), ()))
        rows = map(self.store.results.get, dict.fromkeys(keys))
        return [row for row in rows if row and row is not self._new(planned.case, repeat)]

    def _own(self, case: Case, repeat: int) -> Result | None:
        return self._new(case, repeat) or self.store.results.get((case.id, repeat, self.code))

    def _new(self, case: Case, repeat: int) -> Result | None:
        """This run's own row counts whatever its code: there may be edits, or a node's install."""
        return self.store.measured.get((case.id, repeat))

    def smaller_oom(self, case: Case, among: Iterable[Result]) -> Result | None:
        """The reason to skip a case: the same one on a smaller graph, whose `oom` still holds."""
        for result in among if self.settings.skip_larger else ():
            nodes, edges = asked_size(result)
            if result.status == "oom" and nodes <= case.graph.nodes and edges <= case.graph.edges:
                smaller = replace(case, graph=replace(case.graph, nodes=nodes, edges=edges))
                same = _with_seconds(smaller, result.time_limit or case.limits.seconds)
                if smaller != case and same.id == result.case_id and self._holds(result, smaller):
                    return result
        return None

    def superseded(self, runs: list[tuple[Planned, int]]) -> list[Result]:
        """Where these runs were made again: their rows under a lower time limit and, with
        `redo=true`, those of other code."""
        asked = {(planned.case.id, repeat, self.code) for planned, repeat in runs}
        earlier: dict[ResultKey, Result] = {}
        for planned, repeat in runs:
            if self._new(planned.case, repeat):
                rows = self._with_less_time(planned.case, repeat)
                rows += self.of_other_code(planned, repeat) if self.settings.redo else []
                earlier |= {result.key: result for result in rows}
        return [result for key, result in earlier.items() if key not in asked]

    def _with_less_time(self, case: Case, repeat: int) -> list[Result]:
        """What an earlier run stored for this case under a lower `limits.seconds`."""
        lower = [seconds for seconds in self._time_limits if seconds < case.limits.seconds]
        keys = [(_with_seconds(case, seconds).id, repeat, self.code) for seconds in reversed(lower)]
        return [self.earlier[key] for key in keys if self._is_earlier(key)]

    def _is_earlier(self, key: ResultKey) -> bool:
        return key in self.earlier and self.store.results.get(key) is self.earlier[key]

    def _holds(self, result: Result, case: Case) -> bool:
        if result.status == "crashed":
            return False
        # A stored row has no cause, so only its words tell.
        if result.status == "unsupported" and (result.error or "").startswith(NOT_INSTALLED):
            return False
        if result.code_hash and result.code_hash != code_hash(case, self.settings.import_paths):
            return False
        if result is self._new(case, result.repeat):
            return True
        if result.code != self.code or self.settings.redo or self._lacks_a_file(result, case):
            return False
        if (result.error or "").startswith(CANNOT_FIT) and not self.settings.skip_larger:
            return False
        if result.status == "skipped":
            return self.smaller_oom(case, self.store.results.values()) is not None
        cramped = result.status == "oom" or result.used_disk
        return not cramped or self.in_jobs or not self._has_more_room(result, case)

    def _lacks_a_file(self, result: Result, case: Case) -> bool:
        """A file that the row does not name is from an earlier measurement."""
        settings, wanted = self.settings, []
        if settings.saves_model(case, result.repeat) and not result.model_error:
            renamed = result.model_encoding != case.graph.encoding
            wanted.append(None if renamed else result.model_file)
        if settings.profiles(result.repeat):
            wanted.append(result.profile_file)
        present = all(name and (settings.out / name).is_file() for name in wanted)
        return result.status == "ok" and not present

    def _has_more_room(self, result: Result, case: Case) -> bool:
        if result.gpu_limit_bytes and result.gpu_limit_bytes != case.limits.gpu_memory:
            free = self._free_gpu_memory(case.device, case.engine.python)
            if _is_higher(free, case.limits.gpu_memory, result.gpu_limit_bytes):
                return True
        if (then := result.machine.get("ulimit_bytes")) and (ulimit() or then + 1) <= then:
            return False  # only a child can tell how much of a ulimit is left for it
        if result.wall_seconds is None and result.phase == "graph":  # the generator ran out
            return _is_higher(memory_room(), None, result.limit_bytes)
        return _is_higher(memory_limit(None, case.ranks), case.limits.memory, result.limit_bytes)


def asked_size(result: Result) -> tuple[int, int]:
    """The nodes and edges of its case. A generator may have given others."""
    asked = result.config.get("graph", {})
    return asked.get("nodes", result.nodes), asked.get("edges", result.edges)


def _is_higher(room: int, asked: int | None, enforced: int | None) -> bool:
    if enforced is None:
        return False
    return asked > enforced if asked and asked <= room else room > SAME_LIMIT * enforced


def _with_seconds(case: Case, seconds: float) -> Case:
    return replace(case, limits=replace(case.limits, seconds=seconds))
