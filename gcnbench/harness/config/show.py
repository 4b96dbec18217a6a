"""Hydra's `--cfg` and `--info`. Hydra prints them, from the configs that a sweep would run."""

import copy
import logging
import sys
from collections.abc import Iterator
from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict

from gcnbench.base.errors import UsageError
from gcnbench.base.hiding import stars
from gcnbench.harness.config.private_hydra import unresolved
from gcnbench.harness.config.schema import DECLARED_BY, GROUPS
from gcnbench.harness.config.sweep import Sweep, naming_the_key
from gcnbench.results.uris import redact


def show_config(sweep: Sweep, part: str, package: str | None, resolve: bool, threads: int) -> None:
    """A YAML document for each case of the lists that were typed. `part` is job, hydra or all."""
    with sweep.composer.hydra.active(), naming_the_key():
        if swept := [key for key in sweep.axes(threads) if key not in sweep.given]:
            note = f"The preset also sets {', '.join(swept)}; --plan shows their values."
            print(note, file=sys.stderr)
        configs = list(_configs(sweep, part, resolve))  # before a printer resets the resolvers
        for place, config in enumerate(configs):
            if package not in (None, "_global_") and (
                OmegaConf.select(config, package) is None
                or part == ("job" if package.partition(".")[0] == "hydra" else "hydra")
            ):
                raise UsageError(f"--package {package}: --cfg {part} has no such section")
            if place:
                print("---")
            sweep.composer.hydra.printer(config).show_cfg(None, [], part, package)


def show_info(sweep: Sweep, topic: str) -> None:
    """Of the first case."""
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level  # Hydra prints through the root logger
    with sweep.composer.hydra.active(), naming_the_key():
        config = next(_configs(sweep, "all", resolve=False))
        choices = [*config.hydra.overrides.task, *config.hydra.overrides.hydra]
        try:
            sweep.composer.hydra.printer(config).show_info(topic, sweep.composer.name, choices)
        finally:
            root.handlers = handlers
            root.setLevel(level)


def _configs(sweep: Sweep, part: str, resolve: bool) -> Iterator[DictConfig]:
    for shared in sweep.expand(sweep.given, whole=True):
        config = copy.deepcopy(shared)
        if resolve:
            OmegaConf.resolve(config)
        with open_dict(config):
            for key, value in sweep.launcher_keys.items() if part != "job" else ():
                OmegaConf.update(config, key, value, force_add=True)
            for group in GROUPS:
                config[group].pop(DECLARED_BY, None)
        if uri := unresolved(config.tracking)["uri"]:
            config.tracking.uri = redact(str(uri))
        _hide_secrets(config, sweep)
        config.hydra.run.dir = config.hydra.sweep.dir = unresolved(config)["out"] or ""
        yield config


def _hide_secrets(config: DictConfig, sweep: Sweep) -> None:
    written = unresolved(config)
    _update(config, written, sweep.composer.secrets.hidden(written, stars))


def _update(node: DictConfig, written: dict[str, Any], shown: dict[str, Any]) -> None:
    for key, value in shown.items():
        if isinstance(value, dict):
            _update(node[key], written[key], value)
        elif value != written[key]:
            node[key] = value
