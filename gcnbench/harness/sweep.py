"""Run a whole plan."""

from gcnbench.harness.display import Display, case_labels
from gcnbench.harness.plan import Plan
from gcnbench.harness.session import open_session
from gcnbench.result import Result


def run_sweep(plan: Plan, display: Display) -> list[Result]:
    """One result for each case and repeat, those from an earlier run into `out` included."""
    runs, labels = list(plan.runs()), case_labels(plan)
    display.plan(plan)
    with open_session(plan.settings, display) as session:
        if done := sum(session.stored(planned.case, n) is not None for planned, n in runs):
            display.say(f"Resuming: {done} of {len(runs)} are already in {plan.settings.out}.")
        width = len(str(len(runs)))
        return [
            session.run(planned, repeat, f"[{n:{width}}/{len(runs)}] {labels[planned.case.id]}")
            for n, (planned, repeat) in enumerate(runs, 1)
        ]
