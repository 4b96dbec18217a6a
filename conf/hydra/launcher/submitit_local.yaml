# The same jobs as with submitit_slurm, on this machine.
cluster: local
