"""TEMPORARY: the job is gcnbench.studies.study:run_experiment."""

from gcnbench.studies.study import run_experiment

study = run_experiment
