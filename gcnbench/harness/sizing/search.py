"""Answer for each case: from its plan if it has one, and else from probes, within a budget."""

import time
from dataclasses import dataclass, field, replace

from gcnbench.base.resources import memory_limit
from gcnbench.harness.case import Case
from gcnbench.harness.process.outcome import Cause
from gcnbench.harness.ranks.launcher import LOCAL, RankLauncher
from gcnbench.harness.runner.display import Display
from gcnbench.harness.runner.forecasts import Question, ask, may_have_plan
from gcnbench.harness.runner.graph_cache import GraphCache
from gcnbench.harness.runner.machine import free_gpu_memory, present_code
from gcnbench.harness.runner.plan import Plan, Planned
from gcnbench.harness.runner.session import Session, open_folder, open_session
from gcnbench.harness.sizing import remedies
from gcnbench.harness.sizing.answer import Answer, answer_for, planned_answer
from gcnbench.harness.sizing.ladder import Ladder
from gcnbench.harness.sizing.probes import Probes
from gcnbench.harness.sizing.stalls import GatherRates
from gcnbench.results.analysis.cost_model import Costs
from gcnbench.results.analysis.settings import varying_settings
from gcnbench.results.record import Result

CONCLUDING_SECONDS = 12  # for the report and MLflow
MOST_CONCLUDING = 0.25  # of the budget; a shorter one goes to the probes alone
FOR_RATES = 0.5  # of what the fewest probes leave of a case's time, at most
FOR_REMEDIES = 0.25  # of a case's time, if it may not fit


@dataclass
class Sizing:
    answers: list[Answer] = field(default_factory=list)
    # With the probe that failed, or None if the time ran out.
    unanswered: list[tuple[str, Result | None]] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    reported: bool = True  # there was time to report any probes, and to log them


def size_cases(
    plan: Plan, memory: int | None, deadline: float, display: Display, ranks: RankLauncher = LOCAL
) -> Sizing:
    """`deadline` is on `time.monotonic`."""
    display.notes(plan.notes)
    found, labels = Sizing(), _labels(plan)
    answers = _by_plans(plan, labels, memory, deadline, display)
    if len(answers) < len(labels):
        display.say(f"Measuring smaller cases, into {plan.settings.out}")
        others = [number for number in range(len(labels)) if number not in answers]
        settings = replace(plan.settings, skip_larger=False)  # only a real run is a probe
        found.reported = MOST_CONCLUDING * (deadline - time.monotonic()) >= CONCLUDING_SECONDS
        cutoff, rates = deadline - CONCLUDING_SECONDS * found.reported, GatherRates()
        # MLflow takes seconds to start and cannot be cut off, so it gets the probes afterwards.
        with open_folder(replace(settings, tracking=None), display) as untracked:
            session = Session(settings, display, untracked, False, ranks)
            for done, number in enumerate(others):  # what one leaves of its share goes to the next
                probes = probes_for(plan.cases[number], memory, session)
                ladder, now = Ladder(probes, session, labels[number], cutoff), time.monotonic()
                if answer := _size(ladder, rates, now + (cutoff - now) / (len(others) - done)):
                    answers[number] = answer
                else:
                    found.unanswered.append((ladder.label, ladder.failure))
            untracked.complete()
            code = present_code()
            found.results = [row for row in session.store.results.values() if row.code == code]
        if found.reported:
            with open_session(settings, display):
                pass
    found.answers = [answers[number] for number in sorted(answers)]
    return found


def _by_plans(
    plan: Plan, labels: list[str], memory: int | None, deadline: float, display: Display
) -> dict[int, Answer]:
    """For the cases that run on our kernels, by their place."""
    settings, answers, questions = plan.settings, {}, {}
    for number, case in enumerate(planned.case for planned in plan.cases):
        if may_have_plan(case):
            file = None if case.graph.generated else GraphCache(settings).file(case)
            questions[number] = Question(case, _memory_for(case, memory), file)
    if not questions:
        return {}
    seconds = deadline - time.monotonic()
    asked = ask([*questions.values()], settings.import_paths, seconds, settings.cache_dir)
    if not asked.ok and asked.cause is not Cause.TIME_LIMIT:
        display.warn(f"Planning for fused ended as {asked.status}: {asked.error}")
    for number, found in zip(questions, asked.measurements.get("forecasts", ()), strict=False):
        if found:
            case, limit, _ = questions[number]
            answers[number] = planned_answer(case, labels[number], found, limit)
    return answers


def _labels(plan: Plan) -> list[str]:
    cases = [planned.case for planned in plan.cases]
    varying = varying_settings([(p.case.engine.name, p.config) for p in plan.cases])
    return [
        ", ".join(
            [case.engine.name, *[case.device] * (case.device != "cpu")]
            + [f"{key}={value}" for key, value in settings.items()]
        )
        for case, settings in zip(cases, varying, strict=True)
    ]


def _memory_for(case: Case, memory: int | None) -> int:
    if case.device == "cpu":
        return memory or case.limits.memory or memory_limit(None, case.ranks)
    return memory or case.limits.gpu_memory or free_gpu_memory(case.device, case.engine.python)


def probes_for(target: Planned, memory: int | None, session: Session) -> Probes:
    case, memory = target.case, _memory_for(target.case, memory)
    if case.graph.generated:
        return Probes(target, memory)
    facts = session.runner.graphs.provide(case).measurements
    return Probes(target, memory, facts.get("max_degree", 0))


def _size(ladder: Ladder, rates: GatherRates, deadline: float) -> Answer | None:
    if not (costs := _probe(ladder, rates, deadline)):
        return None
    answer = answer_for(ladder.probes.target.case, ladder.label, costs, ladder.probes.memory)
    if not answer.fits:
        answer.remedies = remedies.find_remedies(ladder, answer.peak_bytes_low, deadline)
    return answer


def _probe(ladder: Ladder, rates: GatherRates, deadline: float) -> Costs | None:
    """It leaves time for the remedies if the case may not fit."""
    case = ladder.probes.target.case
    reserve = FOR_REMEDIES * (deadline - time.monotonic())
    ladder.climb(0)  # the least, which shows whether remedies will be needed
    if not (costs := ladder.costs()):
        return None
    spare = FOR_RATES * (deadline - time.monotonic())
    stalls = None if costs.measured else rates.stalls(case, spare)
    if not costs.fits_in(ladder.probes.memory):
        deadline -= max(reserve, remedies.PROBES * ladder.seconds(max(ladder.rungs)))
    ladder.climb(deadline)
    if not (0 in ladder.rungs or case.graph.generated):
        stand_in = ladder.probes.stand_in["name"]
        ladder.session.display.warn_once(
            f"Generated graphs (graph={stand_in}) stand in for the one that was read. Yours needs "
            "about the same memory, but may be faster where it has locality."
        )
    return ladder.costs(stalls)
