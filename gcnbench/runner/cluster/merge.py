# TEMPORARY: use gcnbench.runner.cluster.dispatch.collect_left_over(plan, session)
from types import SimpleNamespace

from gcnbench.runner.cluster.dispatch import collect_left_over


def merge_left_over(session):  # type: ignore
    plan = SimpleNamespace(settings=session.settings, launcher=None, runs=list)
    collect_left_over(plan, session)  # type: ignore
