"""TEMPORARY: import from `worker.timer`."""

from gcnbench.targets import load_target

EpochTimer = load_target("gcnbench.worker.timer:EpochTimer")
