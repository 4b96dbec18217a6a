"""Compose a config from the YAML files, bundled and the user's, for one choice of groups."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import yaml
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from gcnbench.base.errors import UsageError, one_line, suggestion
from gcnbench.harness.config import own_model
from gcnbench.harness.config.private_hydra import DEFAULTS, PrivateHydra, unresolved
from gcnbench.harness.config.schema import GROUPS, KEYS, usual_choices
from gcnbench.harness.config.secrets import Secrets
from gcnbench.results.record import flatten

# Nothing here reads these parts of Hydra's own config, and merging and copying them is slow.
_UNUSED = "help", "hydra_help", "hydra_logging", "job_logging", "env"
_UNREADABLE = HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError, OSError


@dataclass(frozen=True)
class ConfigFiles:
    """Hydra's --config-dir, --config-path and --config-name."""

    dirs: Sequence[Path] = ()  # searched after the bundled files
    path: Path | None = None  # searched before them
    name: str | None = None

    def options(self) -> list[str]:
        given = [*(("dir", d) for d in self.dirs), ("path", self.path), ("name", self.name)]
        return [f"--config-{option}={value}" for option, value in given if value]

    def primary(self) -> Path | None:
        """The user's own file that stands in for conf/config.yaml."""
        for option, folder in [("path", self.path), *(("dir", d) for d in self.dirs)]:
            if folder and not folder.is_dir():
                raise UsageError(f"--config-{option} {folder}: no such folder")
        folders = [self.path] if self.path else []
        folders += [*self.dirs, Path()] if self.name else []
        name = (self.name or "config").removesuffix(".yaml")
        files = (folder / f"{name}.yaml" for folder in folders)
        if (file := next(filter(Path.is_file, files), None)) or name == "config":
            return file
        known = [file.stem for folder in folders for file in folder.glob("*.yaml")]
        places = " or ".join([*map(str, folders[:-1]), "the working folder"])
        raise UsageError(
            f"--config-name {self.name}: no {name}.yaml in {places}."
            f"{suggestion(name, known)} Name its folder with --config-dir."
        )


def add_resolver(name: str, function: Any) -> None:
    OmegaConf.register_new_resolver(name, function, replace=True)


class Composer:
    """Its methods are called within `hydra.active`."""

    def __init__(self, files: ConfigFiles) -> None:
        self.primary = files.primary()
        self.folders = [folder.resolve() for folder in (files.path, *files.dirs) if folder]
        if self.primary and not any(map(self.primary.resolve().is_relative_to, self.folders)):
            self.folders.append(self.primary.resolve().parent)
        ahead = 1 if files.path else 0
        self.hydra = PrivateHydra(self.folders[:ahead], self.folders[ahead:])
        self.secrets = Secrets()
        self.name, self.groups = "config", {*GROUPS}  # the groups that it has a choice for
        self._own_model: str | None = None  # that the primary config names
        with self.hydra.active(), _reading():
            add_resolver("gcnbench.pick", lambda key, table, otherwise: table.get(key, otherwise))
            add_resolver("gcnbench.ratio", lambda part, whole: part / whole)
            add_resolver("oc.env", self.secrets.read_variable)
            add_resolver("hydra", lambda key, _root_: OmegaConf.select(_root_.hydra, key))
            if self.primary:
                self._adopt(self.primary)

    def choices(self, group: str) -> list[str]:
        found = self.hydra.loader.get_group_options(group, config_name=self.name)
        return [name for name in found if name != own_model.CHOICE]

    def choices_with_key(self, group: str, name: str) -> list[str]:
        sources = self.hydra.loader.get_sources()
        found = set()
        for choice, source in product(self.choices(group), sources):
            with suppress(*_UNREADABLE):  # a file that was not chosen need not be sound
                if name in source.load_config(f"{group}/{choice}").config:
                    found.add(choice)
        return sorted(found)

    def compose(self, choices: dict[str, str], whole: bool = False) -> DictConfig:
        """With Hydra's own node; only a `whole` one has the parts that nothing here reads."""
        overrides = [] if whole else [f"~hydra/{group}" for group in _UNUSED]
        for group, name in choices.items():
            is_new = group not in self.groups and not group.startswith("hydra/")
            overrides.append(f"{'+' * is_new}{group}='{_for_hydra(group, name)}'")
        with _reading():
            config = self.hydra.compose(self.name, overrides)
        chosen = dict(config.hydra.runtime.choices)
        with open_dict(config):
            if chosen.get("model") == own_model.CHOICE:
                config.model.target = chosen["model"] = choices.get("model", self._own_model)
            for group in GROUPS:
                if not isinstance(config[group], DictConfig):
                    raise UsageError(
                        f"{group}: {config[group]} in a YAML file chooses nothing; write "
                        f"`override /{group}: {config[group]}` in its defaults list"
                    )
                if self.primary and config[group].get("name", chosen[group]) != chosen[group]:
                    raise UsageError(
                        f"{group}={chosen[group]}: {self.primary} spells out {config[group].name}; "
                        f"remove its `{group}:` section to choose another"
                    )
                config[group].name = chosen[group]
            config.recipe = chosen.get("recipe")
            if chosen.get("shape"):
                config.shape = chosen["shape"]
        return config

    def _adopt(self, file: Path) -> None:
        """Make the user's file the primary config. What it leaves out is as in conf/config.yaml."""
        written = unresolved(OmegaConf.load(file))
        if not (isinstance(written, dict) and isinstance(written.get("defaults", []), list)):
            raise ValueError(f"{file} needs keys with their values, and `defaults` as a list")
        listed = [item for item in written.pop("defaults", []) if item != file.stem]
        listed += [] if "_self_" in listed else ["_self_"]
        usual: dict[str, str | None] = {**usual_choices()}
        # `engine: torch`, or as `--cfg job` prints it
        for group in *GROUPS, "recipe", "sweep", "shape":
            section = written.get(group)
            choice = section.get("name") if isinstance(section, dict) else written.pop(group, None)
            if choice:
                listed.append({f"override {group}": _for_hydra(group, choice)})
                if group == "model" and own_model.is_own(choice):
                    self._own_model = choice
                usual.setdefault(group, None)
        self.name = f"{file.stem}_with_defaults"

        def groups_of(defaults_list: list[Any]) -> set[str]:
            self.hydra.store.store(self.name, {"defaults": defaults_list, **written})
            found = self.hydra.loader.compute_defaults_list(self.name, [], RunMode.RUN)
            return {key for key in found.overrides.known_choices if not key.startswith("hydra/")}

        named: set[str] = set()
        with suppress(HydraException):  # as when a file in the list overrides a choice yet to come
            named = groups_of([item for item in listed if "override " not in str(item)])
        lacking = [{group: choice} for group, choice in usual.items() if group not in named]
        self.groups = groups_of([DEFAULTS, *lacking, *listed])
        self._require_known(file, written)

    def _require_known(self, file: Path, written: dict[str, Any]) -> None:
        """A misspelt key would be passed over. A group's keys are checked with its choice."""
        text = file.read_text(encoding="utf-8")
        for key in flatten(written):
            first = key.partition(".")[0]
            free = first in {*self.groups, "hydra", "study"} or f"${{{key}" in text  # a variable
            if not (free or key in KEYS):
                raise UsageError(f"{file}: {key} is no key.{suggestion(key, KEYS)}")


def _for_hydra(group: str, choice: str) -> str:
    return own_model.CHOICE if group == "model" and own_model.is_own(choice) else choice


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except (*_UNREADABLE, RecursionError) as error:
        raise UsageError(f"cannot read the configuration: {one_line(str(error))}") from error
