"""From a study's name and overrides to the plan of its cases."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import yaml

from gcnbench.config.compose import CONF
from gcnbench.config.overrides import suggestion
from gcnbench.config.planning import make_plan
from gcnbench.config.values import Values
from gcnbench.errors import UsageError
from gcnbench.runner.plan import Plan

STUDIES = sorted(file.stem for file in (CONF / "study").glob("*.yaml"))
MOST_RUNS = 100_000


def make_study_plan(
    name: str, overrides: Sequence[str], config_dirs: Sequence[Path], quick: bool
) -> Plan:
    if name not in STUDIES:
        raise UsageError(
            f"{name}: no such study.{suggestion(name, STUDIES)} Choose from {', '.join(STUDIES)}."
        )
    preset = yaml.safe_load((CONF / "study" / f"{name}.yaml").read_text())
    defaults = [f"+study={name}", *(preset["study"]["quick_form"] if quick else ())]
    plan = make_plan(overrides, config_dirs, f"study {name}", defaults, presets_in="study")
    values = Values(plan.cases[0].config)
    if plan.settings.repeats > 1:
        values.refuse("repeats", "a study repeats by itself; set study.seeds")
    for key in values["study"].keys() - {"target", "quick_form"}:
        values.whole(f"study.{key}", 1, MOST_RUNS)
    command = plan.settings.command + " --quick" * quick
    return replace(plan, settings=replace(plan.settings, command=command))
