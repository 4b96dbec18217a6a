"""Expand overrides and a preset into one plain config per case.

Hydra composes once for each choice of groups, which is slow; values are then set on the result.
"""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from gcnbench.config.launcher import CLUSTERS, GROUP, PREFIX, read_launcher, take_launcher_keys
from gcnbench.config.overrides import MAX_RUNS, VERBATIM, Axes, parse_axes, suggestion
from gcnbench.config.values import Values
from gcnbench.errors import UsageError, one_line
from gcnbench.result import flatten
from gcnbench.runner.cluster.auto_threads import auto_threads
from gcnbench.runner.cluster.launcher import Launcher

GROUPS = ("graph", "model", "engine")
EDGE_KEYS = ("graph.edges_per_node", "graph.edges", "graph.density")

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def _thread_counts(cores: int) -> str:
    return ",".join(map(str, sorted({*(2**k for k in range(cores.bit_length())), cores})))


OmegaConf.register_new_resolver(
    "gcnbench.pick", lambda key, table, otherwise: table.get(key, otherwise), replace=True
)


class Composer:
    def __init__(
        self, overrides: Sequence[str], config_dirs: Sequence[Path] = (), presets_in: str = "sweep"
    ) -> None:
        for folder in config_dirs:
            if not folder.is_dir():
                raise UsageError(f"--config-dir {folder}: no such folder")
        self.folders = [CONF, *(folder.resolve() for folder in config_dirs)]
        self.given = parse_axes(overrides)
        if "graph.path" in self.given:
            self.given.setdefault("graph", ["file"])
        self.presets_in, presets = presets_in, self.given.pop(presets_in, [])
        if len(presets) > 1:
            raise UsageError("+sweep takes one preset; run them one after the other")
        self.preset = self._choice(presets_in, presets[0]) if presets else None
        keys = take_launcher_keys(self.given)
        own_file = GROUP in keys and self._choice(GROUP, keys[GROUP]) not in CLUSTERS
        choice = {GROUP: keys[GROUP]} if own_file else {}
        base = self._compose(choice) if self.preset or own_file else None
        self.launcher, self.notes = _launcher(base, keys)
        self.auto_threads, notes = auto_threads(self.launcher, self._named_out(base))
        self.uses_auto_threads = any(n in ("auto", None) for n in self.given.get("threads", [None]))
        self.notes += notes if self.uses_auto_threads else []
        OmegaConf.register_new_resolver(
            "gcnbench.thread_counts", lambda: _thread_counts(self.auto_threads), replace=True
        )
        self.axes = {**self._preset_axes(base), **self.given}
        if (size := math.prod(map(len, self.axes.values()))) > MAX_RUNS:
            swept = ", ".join(key for key, values in self.axes.items() if len(values) > 1)
            raise UsageError(
                f"{swept}: at least {size:,} cases, and a plan holds at most {MAX_RUNS:,}; "
                "sweep fewer values, or split the sweep"
            )

    def _choice(self, group: str, name: Any) -> str:
        known = sorted({f.stem for folder in self.folders for f in (folder / group).glob("*.yaml")})
        known += ["basic"] if group == GROUP else []  # Hydra's own
        if name not in known:
            raise UsageError(
                f"{group}={name}: no such {group}.{suggestion(str(name), known)} "
                f"Choose from {', '.join(known)}."
            )
        return name

    def _compose(self, choices: dict[str, str]) -> DictConfig:
        overrides = [f"{'+' * (g == 'recipe')}{g}='{name}'" for g, name in choices.items()]
        overrides += [f"+{self.presets_in}='{self.preset}'"] if self.preset else []
        paths = (f"file://{folder}".replace("'", r"\'") for folder in self.folders[1:])
        overrides.append("hydra.searchpath=[" + ",".join(f"'{path}'" for path in paths) + "]")
        try:
            with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
                return hydra.compose("config", overrides, return_hydra_config=True)
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
            raise UsageError(f"cannot read the configuration: {one_line(str(error))}") from error

    def _named_out(self, base: DictConfig | None) -> Path | None:
        in_preset = base and OmegaConf.select(base, "out", throw_on_resolution_failure=False)
        out = self.given.get("out", [in_preset])[0]
        return Path(os.path.expanduser(str(out))) if out else None

    def _preset_axes(self, base: DictConfig | None) -> Axes:
        params = (base.hydra.sweeper.params or {}) if base else {}
        axes = parse_axes(f"{key}={values}" for key, values in params.items())
        if any(key in self.given for key in EDGE_KEYS):
            # One way to give the edges replaces the preset's, whichever that was.
            axes = {key: values for key, values in axes.items() if key not in EDGE_KEYS}
            axes |= {key: [None] for key in EDGE_KEYS[1:]}
        return axes

    def configs(self) -> Iterator[dict[str, Any]]:
        chosen = (group for group in (*GROUPS, "recipe") if group in self.axes)
        groups = {
            group: [self._choice(group, name) for name in self.axes[group]] for group in chosen
        }
        axes = {key: values for key, values in self.axes.items() if key not in groups}
        composed = [
            self._compose(dict(zip(groups, c, strict=True))) for c in product(*groups.values())
        ]
        named = [_without_hydra(config) for config in composed]
        known = [_keys(config) for config in named]
        for key in axes:
            self._require_known(key, set().union(*known))
        for config, keys in zip(named, known, strict=True):
            # An option of one engine, say, leaves the other engines as they are.
            own = {
                k: values for k, values in axes.items() if k in keys or k.startswith("engine.env.")
            }
            for values in product(*own.values()):
                yield _resolve(config, dict(zip(own, values, strict=True)))

    def _require_known(self, key: str, known: set[str]) -> None:
        if key in known or key.startswith("engine.env."):
            return
        group, _, name = key.partition(".")
        files = (f for folder in self.folders for f in sorted((folder / group).glob("*.yaml")))
        owners = [f.stem for f in files if group in GROUPS and f"\n{name}:" in "\n" + f.read_text()]
        hint = suggestion(key, [*known, *GROUPS, "sweep", "recipe", GROUP])
        if inside := sorted(name for name in known if name.startswith(f"{key}.")):
            hint = f" Set one of {', '.join(inside)}."
        elif owners:
            hint = f" Only {group}={' and '.join(owners)} can take it."
        raise UsageError(f"{key}: no such key.{hint} gcnbench --help lists the keys.")


@contextmanager
def _naming_the_key() -> Iterator[None]:
    try:
        yield
    except OmegaConfBaseException as error:
        raise UsageError(f"{error.full_key}: {str(error).splitlines()[0]}") from error


def _launcher(base: DictConfig | None, keys: dict[str, Any]) -> tuple[Launcher | None, list[str]]:
    """The keys that were typed, over those of the preset or of the user's launcher file."""
    with _naming_the_key():
        written: Any = OmegaConf.to_container(base.hydra.launcher, resolve=True) if base else {}
        config = OmegaConf.create(written)
        for key, value in keys.items():
            if key.startswith(PREFIX):
                OmegaConf.update(config, key.removeprefix(PREFIX), value)
    # Unresolved, so that a ${VARIABLE} in `setup` is left to the shell.
    plain: Any = OmegaConf.to_container(config)
    return read_launcher(plain, keys)


def _without_hydra(config: DictConfig) -> DictConfig:
    with open_dict(config):
        choices = config.pop("hydra").runtime.choices
        for group in GROUPS:
            config[group].name = choices[group]
        config.recipe = choices.get("recipe")
    return config


def _keys(config: DictConfig) -> set[str]:
    plain: Any = OmegaConf.to_container(config)
    return set(flatten(plain)) - {f"{group}.name" for group in GROUPS}


def _resolve(config: DictConfig, values: dict[str, Any]) -> dict[str, Any]:
    verbatim = {key: value for key, value in values.items() if key in VERBATIM}
    with _naming_the_key():
        for key, value in values.items():
            if key not in verbatim:
                OmegaConf.update(config, key, value, merge=False, force_add=True)
        plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    for key, value in verbatim.items():
        Values(plain).set(key, value)
    return plain
