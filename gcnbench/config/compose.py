"""Have Hydra compose a config from the YAML files, apart from any Hydra that the caller runs."""

import copy
import functools
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, ClassVar

import yaml
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.basecontainer import BaseContainer
from omegaconf.errors import OmegaConfBaseException

from gcnbench.config.schema import CONF, DECLARED_BY, GROUPS, KEYS, defaults, own_keys, suggestion
from gcnbench.errors import UsageError, one_line
from gcnbench.result import flatten

DEFAULTS = "gcnbench_defaults"  # the schema's, as conf/config.yaml names them
# Nothing here reads these parts of Hydra's own config, and merging and copying them is slow.
_UNUSED = [
    f"~hydra/{name}" for name in ("help", "hydra_help", "hydra_logging", "job_logging", "env")
]
_UNREADABLE = (
    *(HydraException, OmegaConfBaseException, yaml.YAMLError),
    *(ValueError, OSError, RecursionError),
)
_COMPOSED: dict[Any, tuple[DictConfig, dict[Path, bytes | None]]] = {}
_MOST_KEPT = 100
_ONE_AT_A_TIME = threading.RLock()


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


class _Files(FileConfigSource):
    """Reads a bundled graph, model or engine as if its file listed its own keys' defaults."""

    looked_for: ClassVar[dict[Path, bytes | None]] = {}  # by the composition that is under way

    def is_config(self, config_path: str) -> bool:
        file = Path(self.path, self._normalize_file_name(config_path))
        self.looked_for[file] = _content(file)
        return self.looked_for[file] is not None

    def load_config(self, config_path: str) -> ConfigResult:
        found, group = super().load_config(config_path), config_path.partition("/")[0]
        if group in GROUPS and Path(self.path) == CONF:
            written = unresolved(found.config)
            own = {name: key.written_default for name, key in own_keys(group, written).items()}
            if own:  # a user's file that extends this one with another target keeps these keys
                own[DECLARED_BY] = written["target"]
                found.config = OmegaConf.create(written | own | written)
        return found


class _Store(ConfigStore):
    def __deepcopy__(self, _: Any) -> "_Store":
        return self  # Hydra would copy all of it for each composition, and only reads it


@functools.cache
def _defaults() -> dict[str, Any]:
    """The schema's defaults, as the entry of a store. Hydra's folders, if set, stand for `out`."""
    store = _Store()
    store.store(DEFAULTS, defaults() | {"hydra": {"run": {"dir": ""}, "sweep": {"dir": ""}}})
    return dict(store.repo)


def _content(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def unresolved(config: Any) -> dict[str, Any]:
    plain: Any = OmegaConf.to_container(config)
    return plain


class Composer:
    """Its methods, and whatever resolves an interpolation, are called within `active`."""

    def __init__(self, files: ConfigFiles) -> None:
        self.primary = files.primary()
        self.folders = [folder.resolve() for folder in (files.path, *files.dirs) if folder]
        if self.primary and not any(map(self.primary.resolve().is_relative_to, self.folders)):
            self.folders.append(self.primary.resolve().parent)

        # Hydra's plugins store their configs once a process, so that happens in the caller's state.
        self._singletons: dict[type, Any] = {Plugins: Plugins.instance()}
        self._resolvers = dict(BaseContainer._resolvers)
        sources, hydras_own = SourcesRegistry.instance().types, ConfigStore.instance().repo["hydra"]
        with self.active():
            version.setbase("1.3")
            SourcesRegistry.instance().types = sources | {"file": _Files}
            self._singletons[ConfigStore] = store = _Store()
            store.repo = _defaults() | {"hydra": hydras_own}
            search = create_config_search_path(str(CONF))
            for folder in self.folders:
                first = files.path and folder == files.path.resolve()
                before = SearchPathQuery(provider="main" if first else "schema")
                search.prepend("command-line", f"file://{folder}", before)
            self.hydra = Hydra("gcnbench", ConfigLoaderImpl(search))
            self.add_resolver("gcnbench.pick", lambda key, table, other: table.get(key, other))
            self.add_resolver("hydra", lambda key, _root_: OmegaConf.select(_root_.hydra, key))
            self.name, self.groups = "config", {*GROUPS}  # the groups that it has a choice for
            if self.primary:
                with _reading():
                    self._adopt(self.primary)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Hydra keeps its state in globals, so ours take their place meanwhile."""
        with _ONE_AT_A_TIME:
            callers = Singleton._instances, BaseContainer._resolvers
            Singleton._instances, BaseContainer._resolvers = self._singletons, self._resolvers
            try:
                yield
            finally:
                Singleton._instances, BaseContainer._resolvers = callers

    def add_resolver(self, name: str, function: Any) -> None:
        OmegaConf.register_new_resolver(name, function, replace=True)

    def choices(self, group: str) -> list[str]:
        return self.hydra.config_loader.get_group_options(group, config_name=self.name)

    def choices_with_key(self, group: str, name: str) -> list[str]:
        sources = self.hydra.config_loader.get_sources()
        found = set()
        for choice, source in product(self.choices(group), sources):
            with suppress(*_UNREADABLE):  # a file that was not chosen need not be sound
                if name in source.load_config(f"{group}/{choice}").config:
                    found.add(choice)
        return sorted(found)

    def overrides(self, choices: dict[str, str]) -> list[str]:
        def prefix(group: str) -> str:
            return "" if group in self.groups or group.startswith("hydra/") else "+"

        return [f"{prefix(group)}{group}='{name}'" for group, name in choices.items()]

    def compose(self, choices: dict[str, str], whole: bool = False) -> DictConfig:
        """With Hydra's own node; only a `whole` one has the parts that nothing here reads."""
        overrides = self.overrides(choices) + ([] if whole else _UNUSED)
        with _reading():
            config = self._composed(overrides)
        config.hydra.runtime.cwd = os.getcwd()
        chosen = config.hydra.runtime.choices
        with open_dict(config):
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
        return config

    def _composed(self, overrides: list[str]) -> DictConfig:
        """An earlier composition serves again, for as long as its files are as they were."""
        key = repr(self.hydra.config_loader.get_sources()), *overrides
        config, files = _COMPOSED.get(key, (None, {}))
        if config is None or self.primary or any(_content(f) != was for f, was in files.items()):
            files = _Files.looked_for = {}
            config = self.hydra.compose_config(self.name, overrides, RunMode.RUN, from_shell=False)
            _Files.looked_for = {}
            # A defaults list can read the environment.
            if self.primary or any(t and b"defaults:" in t and b"${" in t for t in files.values()):
                return config
            _COMPOSED[key] = config, files
            if len(_COMPOSED) > _MOST_KEPT:
                del _COMPOSED[next(iter(_COMPOSED))]
        return copy.deepcopy(config)

    def _adopt(self, file: Path) -> None:
        """Make the user's file the primary config. What it leaves out is as in conf/config.yaml."""
        written = unresolved(OmegaConf.load(file))
        if not (isinstance(written, dict) and isinstance(written.get("defaults", []), list)):
            raise ValueError(f"{file} needs keys with their values, and `defaults` as a list")
        listed = [item for item in written.pop("defaults", []) if item != file.stem]
        listed += [] if "_self_" in listed else ["_self_"]
        usual = yaml.safe_load((CONF / "config.yaml").read_text())["defaults"]
        for group in *GROUPS, "recipe", "sweep":  # `engine: torch`, or as `--cfg job` prints it
            section = written.get(group)
            choice = section.get("name") if isinstance(section, dict) else written.pop(group, None)
            if choice:
                listed.append({f"override {group}": choice})
                usual += [] if group in GROUPS else [{group: None}]
        self.name = f"{file.stem}_with_defaults"

        def groups_of(defaults_list: list[Any]) -> set[str]:
            ConfigStore.instance().store(self.name, {"defaults": defaults_list, **written})
            found = self.hydra.config_loader.compute_defaults_list(self.name, [], RunMode.RUN)
            return {key for key in found.overrides.known_choices if not key.startswith("hydra/")}

        named: set[str] = set()
        with suppress(HydraException):  # as when a file in the list overrides a choice yet to come
            named = groups_of([item for item in listed if "override " not in str(item)])
        lacking = [item for item in usual if isinstance(item, dict) and not named & item.keys()]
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


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except _UNREADABLE as error:
        raise UsageError(f"cannot read the configuration: {one_line(str(error))}") from error
