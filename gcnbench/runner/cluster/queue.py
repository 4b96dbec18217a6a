# TEMPORARY: runner/sweep.py is to call check_launcher, collect_left_over and run_as_jobs, all in
# gcnbench.runner.cluster.dispatch. They replace open_queue, merge_left_over, _warn_of_other_jobs
# and Dispatcher.
from gcnbench.runner.cluster.dispatch import check_launcher

Queue = object


def open_queue(launcher, out, warn):  # type: ignore
    check_launcher(launcher)
    return True
