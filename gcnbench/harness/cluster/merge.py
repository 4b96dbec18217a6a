"""Take what jobs left into results.jsonl and MLflow. Only the submitting process does this."""

from dataclasses import replace
from pathlib import Path

from gcnbench.harness.cluster.job import Task, job_facts
from gcnbench.harness.cluster.mailbox import RESULT, Delivery, Mailbox, Ticket, run_name
from gcnbench.harness.cluster.verdict import verdict
from gcnbench.harness.session import Session
from gcnbench.result import NO_NODE, Result


def merge(session: Session, delivery: Delivery) -> Result:
    """Store a result, and only then remove its job's files. Returns what is now stored."""
    # A run that was killed before it stored anything had another id.
    result = replace(delivery.result, sweep_id=session.sweep_id)
    old = session.store.results.get(result.key)
    if old is None or (old.status != "ok" and old != result):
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
    if fields["status"] == "crashed":
        fields["log"] = f"logs/{task.name}.log"
        (session.settings.out / "logs").mkdir(exist_ok=True)
        (session.settings.out / fields["log"]).write_text(log or fields["error"], "utf-8")
    result = session.runner.result(task.planned, task.repeat, phase=progress.get("phase"), **fields)
    facts = job_facts(ticket.job_id, ticket.request)
    machine = progress.get("machine") or {**result.machine, **NO_NODE, **facts}
    return Delivery(replace(result, machine=machine), [])
