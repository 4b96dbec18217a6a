"""Run a whole plan, here or as jobs."""

from gcnbench.harness.ranks.launcher import LOCAL, RankLauncher
from gcnbench.harness.runner.cluster.auto_threads import record_auto_threads
from gcnbench.harness.runner.cluster.dispatch import check_launcher, collect_left_over, run_as_jobs
from gcnbench.harness.runner.display import Display, case_labels
from gcnbench.harness.runner.plan import Plan, Planned
from gcnbench.harness.runner.session import Session, open_session
from gcnbench.results.record import Result


def run_sweep(plan: Plan, display: Display, launcher: RankLauncher = LOCAL) -> list[Result]:
    """One result for each case and repeat, those from an earlier run into `out` included.

    `launcher` starts the processes of each case that is run here, and not as a job.
    """
    runs, out = list(plan.runs()), plan.settings.out
    in_jobs = plan.launcher is not None
    if plan.launcher:
        check_launcher(plan.launcher)
    display.plan(plan)
    with open_session(plan.settings, display, in_jobs, launcher) as session:
        if plan.auto_threads:
            record_auto_threads(out, plan.auto_threads)
        collect_left_over(plan, session)
        if done := sum(session.stored(planned.case, n) is not None for planned, n in runs):
            display.say(f"Resuming: {done} of {len(runs)} are already in {out}.")
        _keep_rows_of_other_code(runs, session)
        try:
            if in_jobs:
                run_as_jobs(plan, session)
                return [session.resume.latest(planned.case, n) for planned, n in runs]
            labels, width = case_labels(plan), len(str(len(runs)))
            return [
                session.run(planned, repeat, f"[{n:{width}}/{len(runs)}] {labels[planned.case.id]}")
                for n, (planned, repeat) in enumerate(runs, 1)
            ]
        finally:
            session.drop_superseded(runs)


def _keep_rows_of_other_code(runs: list[tuple[Planned, int]], session: Session) -> None:
    settings, count = session.settings, 0
    if settings.redo:  # it replaces them
        return
    writes_files = settings.save_model or settings.profile
    for planned, repeat in runs:
        others = session.resume.of_other_code(planned, repeat)
        if others and not session.stored(planned.case, repeat):
            count += 1
            for result in others if writes_files else ():
                if result.case_id == planned.case.id:  # which names the files
                    session.store.move_files_aside(result)
    if count:
        session.display.say(
            f"Measuring {count} of {len(runs)} again: other code of gcnbench measured their rows "
            f"in {settings.out}. Those rows stay, and reports keep them apart."
        )
