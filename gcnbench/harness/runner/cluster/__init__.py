"""Run the cases of a sweep as jobs, through submitit: on Slurm, or on this machine.

Start at `dispatch`, which submits a `job` for each case to a scheduler (`slurm` or `local`). A job
writes its result to the `job_directory`, and `collect` takes it from there into results.jsonl.
"""
