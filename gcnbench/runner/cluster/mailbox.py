# TEMPORARY: use JobDirectory and RECORD, of gcnbench.runner.cluster.job_directory
from gcnbench.runner.cluster.job_directory import RECORD, JobDirectory, run_name  # noqa: F401

TICKET = RECORD


class Mailbox(JobDirectory):
    ticket = JobDirectory.read_record
