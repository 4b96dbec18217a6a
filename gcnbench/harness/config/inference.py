"""The keys that only training has a use for, in a sweep with `mode=inference`."""

from collections.abc import Collection
from typing import Any

from gcnbench.base.validation import read_key, refuse
from gcnbench.harness.config.schema import KEYS

TRAINING_ONLY = "stop", "stop_accuracy", "validate", "parts"  # of `train`


def drop_training_keys(configs: list[dict[str, Any]], typed: Collection[str]) -> list[str]:
    """A recipe may set them, and a sweep over both modes needs them for its training. Any other
    call that gives one is refused. Returns the notes for the plan."""
    inferring = [config for config in configs if config["mode"] == "inference"]
    only, dropped = len(inferring) == len(configs), {}
    for config in inferring:
        for name in TRAINING_ONLY:
            key, declaration = f"train.{name}", KEYS[f"train.{name}"]
            value = read_key(config["train"], "train.", name, declaration)
            if value != declaration.default:
                if only and key in typed:
                    refuse(key, value, "mode=inference runs only forward passes; leave it out")
                config["train"][name] = dropped[key] = declaration.default
    if inferring and read_key(configs[0], "", "save_model", KEYS["save_model"]):
        if only:
            refuse("save_model", True, "mode=inference trains no model to save; leave it out")
        dropped["save_model"] = False
    return [f"The cases with mode=inference run without {', '.join(dropped)}."] * bool(dropped)
