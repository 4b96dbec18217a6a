"""Take what jobs left into results.jsonl and MLflow. Only the submitting process does this."""

from dataclasses import replace
from pathlib import Path

from gcnbench.result import NO_NODE, Result
from gcnbench.runner.cluster.job import Task, job_facts
from gcnbench.runner.cluster.mailbox import RESULT, Delivery, Mailbox, Ticket, run_name
from gcnbench.runner.cluster.verdict import verdict
from gcnbench.runner.session import Session


def merge(session: Session, delivery: Delivery, left_over: bool = True) -> Result:
    """Store a result, and only then remove its job's files. Returns what is now stored.

    A job that is left over from an earlier run may be older than the stored row. One that this
    run submitted is newer, whatever its node's clock says."""
    # A run that was killed before it stored anything had another id.
    result = replace(delivery.result, sweep_id=session.sweep_id)
    old = session.store.results.get(result.key)
    if old is None or not left_over or result.finished > old.finished:
        session.store.add(result)
    Mailbox(session.settings.out).clear(run_name(*result.key))
    for warning in delivery.warnings:
        session.display.warn_once(warning)
    return session.store.results[result.key]


def merge_left_over(session: Session) -> None:
    """The results of jobs that ended while no sweep was open. A crash is run again anyway."""
    mailbox = Mailbox(session.settings.out)
    found = filter(None, map(mailbox.delivery, sorted(mailbox.names(RESULT))))
    if merged := [merge(session, one) for one in found if one.result.status != "crashed"]:
        session.display.say(f"Merged the results of {len(merged)} job(s) of an earlier run.")
        session.tracker.log(merged)


def post_mortem(session: Session, task: Task, ticket: Ticket, state: str) -> Delivery:
    """The result of a job that has ended. Slurm's kill may have looked like a crash to the job."""
    mailbox = Mailbox(session.settings.out)
    try:
        log = Path(ticket.log).read_text(errors="replace")
    except OSError:
        log = ""
    progress, own = mailbox.progress(task.name), mailbox.delivery(task.name)
    fields = verdict(ticket, state, log, progress)
    if own and (own.result.status != "crashed" or fields["status"] == "crashed"):
        return own
    fields["log"] = f"logs/{task.name}.log"
    file = session.settings.out / fields["log"]
    file.parent.mkdir(exist_ok=True)
    with file.open("a" if own else "w", encoding="utf-8") as stream:  # after the child's output
        stream.write(("\n" if own else "") + (log or fields["error"]))
    result = session.runner.result(task.planned, task.repeat, phase=progress.get("phase"), **fields)
    facts = job_facts(ticket.job_id, ticket.request)
    machine = progress.get("machine") or {**result.machine, **NO_NODE, **facts}
    finished = mailbox.last_activity(task.name, Path(ticket.log)) or result.finished
    return Delivery(replace(result, machine=machine, finished=finished), [])
