"""Run the cases of a sweep as jobs, through submitit: on Slurm, or on this machine."""
