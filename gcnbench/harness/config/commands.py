"""The sweeps of `gcnbench capacity` and `gcnbench study`: their defaults, and what they refuse."""

from collections.abc import Sequence
from typing import Any

from gcnbench.base.errors import UsageError, suggestion
from gcnbench.base.keys import Declaration, Key
from gcnbench.base.validation import read_key, refuse
from gcnbench.harness.config.compose import ConfigFiles
from gcnbench.harness.config.own_model import is_own
from gcnbench.harness.config.schema import KEYS, bundled_choices, bundled_file
from gcnbench.harness.config.sweep import Sweep

_COUNT = Declaration(int, Key("Each key of a study counts something", ge=1, le=100_000), None)
_OTHER_KEYS = {"stored_only": Declaration(bool, Key("Report the stored runs, and add none"), False)}


class CapacitySweep(Sweep):
    """The cases that the searches start from."""

    verb = "capacity"
    defaults = ("train.epochs=3",)  # memory peaks within the first few

    def check(self, config: dict[str, Any]) -> None:
        if config["graph"].get("generated") is False:
            name = config["graph"]["name"]
            raise UsageError(f"graph={name} has one size; capacity needs a generated graph")


class StudySweep(Sweep):
    preset_group = "study"

    def __init__(
        self, name: str, quick: bool, overrides: Sequence[str], files: ConfigFiles
    ) -> None:
        if name not in (known := bundled_choices("study")):
            raise UsageError(
                f"{name}: no such study.{suggestion(name, known)} Choose from {', '.join(known)}."
            )
        preset = bundled_file("study", name)
        self.verb = f"study {name}"
        self.defaults = [f"+study={name}", *(preset["study"]["quick_form"] if quick else ())]
        super().__init__(overrides, files)
        self.command += " --quick" * quick

    def check(self, config: dict[str, Any]) -> None:
        if read_key(config, "", "repeats", KEYS["repeats"]) > 1:
            refuse("repeats", config["repeats"], "a study repeats by itself; set study.seeds")
        if read_key(config, "", "save_model", KEYS["save_model"]):
            refuse("save_model", True, "a study keeps no models; run the case as a sweep")
        if read_key(config, "", "profile", KEYS["profile"]):
            refuse("profile", True, "a study profiles nothing; run the case as a sweep")
        if config["mode"] == "inference":
            refuse("mode", "inference", "a study trains its models; run the case as a sweep")
        if is_own(model := config["model"]["name"]):
            refuse("model", model, "a study trains only built-in models; run yours as a sweep")
        for name in config["study"].keys() - {"target", "quick_form"}:
            read_key(config["study"], "study.", name, _OTHER_KEYS.get(name, _COUNT))
