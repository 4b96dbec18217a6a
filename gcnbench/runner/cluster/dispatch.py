"""The submitting process: hand out the cases that are still to do, and wait for their results."""

import time

from gcnbench.errors import HungUp, UsageError
from gcnbench.runner.cluster.interrupts import uninterrupted
from gcnbench.runner.cluster.job import Task, make_task
from gcnbench.runner.cluster.launcher import Launcher
from gcnbench.runner.cluster.mailbox import PROGRESS, RESULT, Delivery, Mailbox, Ticket
from gcnbench.runner.cluster.merge import merge, post_mortem
from gcnbench.runner.cluster.queue import Queue
from gcnbench.runner.cluster.verdict import outgrown
from gcnbench.runner.display import case_labels
from gcnbench.runner.plan import Plan
from gcnbench.runner.session import Session

POLL_SECONDS = {"local": 0.2, "slurm": 1.0}


class Dispatcher:
    def __init__(self, plan: Plan, launcher: Launcher, queue: Queue, session: Session) -> None:
        self.launcher, self.queue, self.session = launcher, queue, session
        self.display, self.labels = session.display, case_labels(plan)
        self.mailbox = Mailbox(plan.settings.out)
        tasks = [make_task(p, n, plan.settings, launcher.request(p.case)) for p, n in plan.runs()]
        self.tasks = {task.name: task for task in tasks if self._is_to_do(task)}
        self.total, self.done = len(tasks), len(tasks) - len(self.tasks)
        tickets = ((name, self.mailbox.ticket(name)) for name in self.tasks)
        self.active: dict[str, Ticket] = {
            name: ticket
            for name, ticket in tickets
            if ticket and ticket.cluster == launcher.cluster
        }
        self.adopted = set(self.active)  # submitted by a run that was killed
        self.waiting = {name: task for name, task in self.tasks.items() if name not in self.active}
        self.refused = False

    def _is_to_do(self, task: Task) -> bool:
        stored = self.session.stored(task.planned.case, task.repeat)
        return stored is None or outgrown(stored, task.planned.case, task.request)

    def run(self) -> None:
        """Until every case has a result. Only an interrupt cancels jobs: after any other end
        they go on, and the next run takes their results."""
        self.mailbox.folder.mkdir(exist_ok=True)
        if self.adopted:
            self.display.say(f"Taking over {len(self.adopted)} job(s) of an earlier run.")
        try:
            with self.display.running("Jobs:") as show:
                while self.waiting or self.active:
                    self._submit()
                    running = len(self.mailbox.names(PROGRESS) & self.active.keys())
                    show(f"{running} running, {self.total - self.done - running} waiting")
                    time.sleep(POLL_SECONDS[self.launcher.cluster])
                    self._collect()
        except KeyboardInterrupt as end:
            if not (isinstance(end, HungUp) and self.launcher.remote):
                self._cancel()
            raise

    def _submit(self) -> None:
        while self.waiting and not (self.refused and self.active):
            batch = self.queue.next_batch([*self.waiting.values()], [*self.active.values()])
            if not batch:
                return
            try:
                self._submit_batch(batch)
            except UsageError as error:
                if not self.active:
                    raise
                self.refused = True  # it may be a site's own limit on how many jobs a user has
                self.display.warn(f"{error}. They are tried again once the others have ended.")

    def _submit_batch(self, batch: list[Task]) -> None:
        for task in batch:
            self.mailbox.clear(task.name)
        with uninterrupted():
            tickets = self.queue.submit(batch)
            for task, ticket in zip(batch, tickets, strict=False):
                self.active[task.name] = ticket
                self.mailbox.write_ticket(task.name, ticket)
                del self.waiting[task.name]
        self.refused = False
        if tickets and self.launcher.remote:
            job_id, size = tickets[0].job_id.partition("_")[0], batch[0].request.describe()
            self.display.say(f"Submitted {len(tickets)} job(s) of {size}, as {job_id}.")

    def _collect(self) -> None:
        self._collect_delivered()
        delivered = {self.active[name].job_id for name in self._delivered()}
        ended = self.queue.ended([*self.active.values()], delivered) if self.active else {}
        for name, ticket in list(self.active.items()):
            if ticket.job_id in ended:
                state = ended[ticket.job_id]
                self._finish(name, post_mortem(self.session, self.tasks[name], ticket, state))

    def _delivered(self) -> list[str]:
        return sorted(self.mailbox.names(RESULT) & self.active.keys())

    def _collect_delivered(self) -> None:
        """A crash waits for the end of its job, which may show that Slurm caused it."""
        for name in self._delivered():
            delivery = self.mailbox.delivery(name)
            if delivery and delivery.result.status != "crashed":
                self._finish(name, delivery)

    def _finish(self, name: str, delivery: Delivery) -> None:
        result = merge(self.session, delivery, left_over=name in self.adopted)
        task = self.tasks[name]
        del self.active[name]
        if name in self.adopted and self._is_to_do(task):
            self.adopted.remove(name)
            self.waiting[name] = task
        else:
            self.done += 1
            count = f"[{self.done:{len(str(self.total))}}/{self.total}]"
            self.display.finished(f"{count} {self.labels[result.case_id]}", result)
        self.session.tracker.log([result])

    def _cancel(self) -> None:
        if not self.active:
            return
        with uninterrupted():
            try:
                self.queue.cancel([*self.active.values()])
            except OSError as error:
                self.display.warn(f"Could not cancel the jobs ({error}); they may still run.")
                return
            self._collect_delivered()
            for name in self.active:
                self.mailbox.clear(name)
        self.display.warn(f"Cancelled {len(self.active)} job(s).")
