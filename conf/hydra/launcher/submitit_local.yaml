# The same jobs as with submitit_slurm, on this machine.
_target_: submitit.LocalExecutor
