"""Run a whole plan, here or as jobs."""

from gcnbench.result import Result
from gcnbench.runner.cluster.auto_threads import record_auto_threads
from gcnbench.runner.cluster.dispatch import Dispatcher
from gcnbench.runner.cluster.mailbox import Mailbox, run_name
from gcnbench.runner.cluster.merge import merge_left_over
from gcnbench.runner.cluster.queue import Queue, open_queue
from gcnbench.runner.display import Display, case_labels
from gcnbench.runner.plan import Plan, Planned
from gcnbench.runner.session import Session, open_session


def run_sweep(plan: Plan, display: Display) -> list[Result]:
    """One result for each case and repeat, those from an earlier run into `out` included."""
    runs, out = list(plan.runs()), plan.settings.out
    queue = open_queue(plan.launcher, out, display.warn_once) if plan.launcher else None
    display.plan(plan)
    with open_session(plan.settings, display, in_jobs=queue is not None) as session:
        if plan.auto_threads:
            record_auto_threads(out, plan.auto_threads)
        merge_left_over(session)
        _warn_of_other_jobs(plan, session)
        if done := sum(session.stored(planned.case, n) is not None for planned, n in runs):
            display.say(f"Resuming: {done} of {len(runs)} are already in {out}.")
        try:
            return _run(plan, runs, queue, session)
        finally:
            session.drop_superseded([(planned.case, n) for planned, n in runs])


def _run(
    plan: Plan, runs: list[tuple[Planned, int]], queue: Queue | None, session: Session
) -> list[Result]:
    if plan.launcher and queue:
        Dispatcher(plan, plan.launcher, queue, session).run()
        return [session.resume.latest(planned.case, n) for planned, n in runs]
    labels, width = case_labels(plan), len(str(len(runs)))
    return [
        session.run(planned, repeat, f"[{n:{width}}/{len(runs)}] {labels[planned.case.id]}")
        for n, (planned, repeat) in enumerate(runs, 1)
    ]


def _warn_of_other_jobs(plan: Plan, session: Session) -> None:
    """A killed run may have left jobs with a launcher other than this run's."""
    mailbox, cluster = Mailbox(plan.settings.out), plan.launcher and plan.launcher.cluster
    for planned, repeat in plan.runs() if mailbox.folder.is_dir() else ():
        ticket = mailbox.ticket(run_name(planned.case.id, repeat))
        if ticket and ticket.cluster != cluster and not session.stored(planned.case, repeat):
            session.display.warn_once(
                "Jobs of an earlier run may still be going. Their cases are run anew; to wait "
                f"for them instead, add hydra/launcher=submitit_{ticket.cluster}."
            )
