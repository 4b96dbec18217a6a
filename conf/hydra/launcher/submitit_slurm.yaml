# Every case is a Slurm job. docs/cluster.md lists the keys that can be added.
_target_: submitit.SlurmExecutor
