"""A Hydra of our own, apart from any that the caller runs, and which knows the schema's defaults.

Hydra has no public way to run twice in a process, to give a file's keys defaults, or to print a
config that it did not compose. So all use of its internals is here.
"""

import copy
import functools
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from hydra import initialize_config_dir
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.plugins.config_source import ConfigResult
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.basecontainer import BaseContainer

from gcnbench.harness.config import own_model
from gcnbench.harness.config.recipes import store_recipes
from gcnbench.harness.config.schema import CONF, DECLARED_BY, GROUPS, defaults, own_keys

DEFAULTS = "gcnbench_defaults"  # the schema's, as conf/config.yaml names them
Contents = dict[Path, bytes | None]  # None for a file that does not exist

_ONE_AT_A_TIME = threading.RLock()
_COMPOSED: dict[tuple[str, ...], tuple[DictConfig, Contents]] = {}
_MOST_KEPT = 100


def unresolved(config: Any) -> dict[str, Any]:
    plain: Any = OmegaConf.to_container(config)
    return plain


class PrivateHydra:
    """Its methods, and whatever resolves an interpolation, are called within `active`."""

    def __init__(self, before: Sequence[Path], after: Sequence[Path]) -> None:
        """The folders to search before and after the bundled one."""

        class Folders(SearchPathPlugin):
            def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
                for folder in before:
                    search_path.prepend("command-line", f"file://{folder}", SearchPathQuery("main"))
                for folder in after:
                    search_path.append("command-line", f"file://{folder}")

        # Hydra's plugins store their configs once a process, so that happens in the caller's state.
        self._singletons: dict[type, Any] = {Plugins: copy.deepcopy(Plugins.instance())}
        self._resolvers = dict(BaseContainer._resolvers)
        sources, hydras_own = SourcesRegistry.instance().types, ConfigStore.instance().repo["hydra"]
        with self.active():
            SourcesRegistry.instance().types = sources | {"file": _Files}
            self._singletons[ConfigStore] = self.store = _Store()
            self.store.repo = _stored_defaults() | {"hydra": hydras_own}
            Plugins.instance().register(Folders)
            initialize_config_dir(str(CONF), "gcnbench", version_base="1.3")
            self.loader = GlobalHydra.instance().config_loader()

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

    def compose(self, name: str, overrides: list[str]) -> DictConfig:
        """This is slow, so an earlier composition serves again while its files are unchanged."""
        key = repr(self.loader.get_sources()), name, *overrides
        config, files = _COMPOSED.pop(key, (None, {}))
        if config is None or any(_content(file) != was for file, was in files.items()):
            _Files.looked_for.clear()
            config = self.loader.load_configuration(name, overrides, RunMode.RUN, from_shell=False)
            files = dict(_Files.looked_for)
        # The files say nothing of a stored config, nor of the environment in a defaults list.
        varies = any(text and b"defaults:" in text and b"${" in text for text in files.values())
        if not (varies or f"{name}.yaml" in self.store.repo):
            _COMPOSED[key] = config, files
            config = copy.deepcopy(config)
        if len(_COMPOSED) > _MOST_KEPT:
            del _COMPOSED[next(iter(_COMPOSED))]
        config.hydra.runtime.cwd = os.getcwd()
        return config

    def printer(self, config: DictConfig) -> Hydra:
        """Its `show_cfg` and `show_info` print this config, which Hydra could not compose alone."""

        class Printer(Hydra):
            def compose_config(self, *_: Any, **__: Any) -> DictConfig:
                return copy.deepcopy(config)

        return Printer("gcnbench", self.loader)


class _Files(FileConfigSource):
    """Reads a bundled graph, model or engine as if its file listed its own keys' defaults."""

    looked_for: ClassVar[Contents] = {}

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
def _stored_defaults() -> dict[str, Any]:
    """Hydra's two folders start empty, since they stand for `out` where a file sets them."""
    store = _Store()
    store.store(DEFAULTS, defaults() | {"hydra": {"run": {"dir": ""}, "sweep": {"dir": ""}}})
    store.store(own_model.CHOICE, {"args": {}}, group="model")
    store_recipes(store)
    return dict(store.repo)


def _content(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None
