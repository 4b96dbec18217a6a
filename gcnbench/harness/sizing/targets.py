"""The cases that `gcnbench size` is asked about."""

from gcnbench.harness.config.sweep import Sweep


class SizeSweep(Sweep):
    verb = "size"
    defaults = ("train.seconds=1",)  # however many epochs the real training has
