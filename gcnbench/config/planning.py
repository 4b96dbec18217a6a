"""From overrides to a plan."""

import copy
import os
import re
import shlex
from collections.abc import Sequence
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import platformdirs

from gcnbench.config.cases import plan_case
from gcnbench.config.compose import GROUPS, Composer
from gcnbench.config.overrides import MAX_RUNS
from gcnbench.config.sources import Sources
from gcnbench.config.values import Values
from gcnbench.errors import UsageError
from gcnbench.result import is_sweep_wide
from gcnbench.results.tracking.defaults import Tracking, choose_tracking
from gcnbench.results.tracking.uris import redact
from gcnbench.runner.cluster.launcher import Launcher
from gcnbench.runner.machine import gpu_count
from gcnbench.runner.plan import Plan, Planned, Settings
from gcnbench.runner.resources import USABLE_SHARE, WORKER_BASELINE


def make_capacity_plan(overrides: Sequence[str], config_dirs: Sequence[Path] = ()) -> Plan:
    """The cases that the searches start from. Memory peaks within the first few epochs."""
    plan = make_plan(overrides, config_dirs, "capacity", ["train.epochs=3"])
    if fixed := [item.case.graph.name for item in plan.cases if not item.case.graph.generated]:
        raise UsageError(f"graph={fixed[0]} has one size; capacity needs a generated graph")
    return plan


def make_plan(
    overrides: Sequence[str],
    config_dirs: Sequence[Path] = (),
    verb: str = "",
    defaults: Sequence[str] = (),
    presets_in: str = "sweep",
) -> Plan:
    """Raises UsageError for any bad input, before any case is run."""
    composer = Composer([*defaults, *overrides], config_dirs, presets_in)
    launcher = composer.launcher
    if launcher and verb:
        raise UsageError(
            f"gcnbench {verb.split()[0]} runs on one machine and takes no launcher; give "
            "hydra/launcher=basic, and start it with srun or sbatch to use a node of a cluster"
        )
    for key, values in composer.axes.items():
        if len(values) > 1 and is_sweep_wide(key):
            raise UsageError(f"{key} holds for a whole sweep; give one value")
    configs = list(composer.configs())
    if "device" not in composer.given:
        on_gpu = [config for config in configs if _also_on_gpu(config, launcher)]
        configs += [{**copy.deepcopy(config), "device": "cuda"} for config in on_gpu]

    folders = [f"--config-dir={folder}" for folder in config_dirs]
    command = shlex.join(["gcnbench", *verb.split(), *folders, *map(_shown, overrides)])
    name = verb.replace(" ", "-") or composer.preset or ("sweep" if len(configs) > 1 else "case")
    settings = _settings(Values(configs[0]), name, composer.folders[1:], command)
    cores, sources = composer.auto_threads, Sources(settings, set(composer.given))
    remote = launcher is not None and launcher.remote
    planned = [plan_case(config, cores, sources, remote) for config in configs]
    cases = list({item.case.id: item for item in planned}.values())
    if len(cases) * settings.repeats > MAX_RUNS:
        raise UsageError(
            f"repeats={settings.repeats}: {len(cases) * settings.repeats:,} runs, and a plan holds "
            f"at most {MAX_RUNS:,}; lower it, or split the sweep"
        )
    _check_baseline(Values(configs[0]), {item.case.engine.name for item in cases}, composer)
    for config in configs:
        config |= {key: value for key, value in configs[0].items() if is_sweep_wide(key)}
    notes = [*sources.notes, *composer.notes]
    if launcher:
        notes += _launcher_notes(launcher, cases, composer)
    return Plan(cases, settings, notes, launcher, cores if composer.uses_auto_threads else None)


def _launcher_notes(launcher: Launcher, cases: list[Planned], composer: Composer) -> list[str]:
    notes = []
    if composer.given.get("limits.skip_larger") == [True]:
        notes.append("limits.skip_larger skips nothing with a launcher: jobs run side by side.")
    if launcher.cores and any(launcher.request(p.case).cores > launcher.cores for p in cases):
        notes.append("Cases with more threads than cpus_per_task get a core for each thread.")
    limits = (planned.case.limits.memory or 0 for planned in cases)
    if launcher.memory and max(limits) + WORKER_BASELINE > USABLE_SHARE * launcher.memory:
        notes.append("hydra.launcher.mem_gb is tight, so jobs will lower the memory limit.")
    return notes


def _also_on_gpu(config: dict[str, Any], launcher: Launcher | None) -> bool:
    if not isinstance(config["also_on_gpu"], list):
        Values(config).refuse("also_on_gpu", "give a list of engines, such as [torch]")
    engine = config["engine"]
    wanted = config["device"] == "cpu" and engine["name"] in config["also_on_gpu"]
    if launcher and launcher.remote:
        return wanted and launcher.asks_for_gpus
    return wanted and gpu_count(engine["python"]) > 0


def _shown(override: str) -> str:
    key, _, value = override.partition("=")
    return f"{key}={redact(value)}"


def _check_baseline(values: Values, engines: set[str], composer: Composer) -> None:
    baseline = values["report.baseline"]
    if (
        "report.baseline" in composer.given
        and baseline is not None
        and str(baseline) not in engines
    ):
        values.refuse(
            "report.baseline", f"name an engine of this sweep: {', '.join(sorted(engines))}"
        )


def _settings(values: Values, name: str, config_dirs: list[Path], command: str) -> Settings:
    name = values.set("name", str(values["name"] or name))
    if values["out"] is None:
        values.set("out", str(_new_folder(name)))
    out = values.path("out", "a folder")
    values.set("out", str(Path(values["out"])))
    cache_dir = platformdirs.user_cache_path("gcnbench")
    data_dir = Path(os.path.expanduser(os.environ.get("GCNBENCH_DATA") or cache_dir))
    if values["cache_dir"] is not None:
        cache_dir = values.path("cache_dir", "a folder")
    if values["data_dir"] is not None:
        data_dir = values.path("data_dir", "a folder")
    tracking = _tracking(values)
    values.flag("report.paper")
    return Settings(
        out=out,
        cache_dir=cache_dir,
        cache_size=values.size("cache_size", least=0),
        tracking=tracking if values.flag("tracking.enabled") else None,
        repeats=values.whole("repeats", 1),
        skip_larger=values.flag("limits.skip_larger"),
        save_arrays=values.flag("save_arrays"),
        import_paths=tuple(str(d / group) for d in config_dirs for group in ("", *GROUPS)),
        command=command,
        data_dir=data_dir,
        redo=values.flag("redo"),
    )


def _tracking(values: Values) -> Tracking:
    if values["tracking.experiment"] is not None:
        values.text("tracking.experiment", "a name")
    tracking = choose_tracking(values["tracking.uri"], values["tracking.experiment"])
    values.set("tracking.uri", redact(tracking.uri))
    values.set("tracking.experiment", tracking.experiment)
    if tracking.experiment_id:
        values.set("tracking.experiment_id", tracking.experiment_id)
    return tracking


def _new_folder(name: str) -> Path:
    stem = re.sub(r"[^\w.-]+", "_", name) + f"-{datetime.now():%Y%m%d-%H%M%S}"
    folders = (Path("runs", stem + (f"-{n}" if n > 1 else "")) for n in count(1))
    return next(folder for folder in folders if not folder.exists())
