"""Expand overrides and a preset into one plain config for each case.

Hydra composes once for each choice of groups, which is slow; values are then set on the result.
"""

import math
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import filterfalse, product
from typing import Any

from hydra.core.override_parser.types import Glob
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import GrammarParseError, OmegaConfBaseException

from gcnbench.base.errors import UsageError, suggestion
from gcnbench.base.hiding import stars
from gcnbench.harness.config import launcher, own_model
from gcnbench.harness.config.compose import Composer, ConfigFiles, add_resolver
from gcnbench.harness.config.inference import drop_training_keys
from gcnbench.harness.config.job_requests import Launcher
from gcnbench.harness.config.overrides import MAX_RUNS, Axes, parse_axes, shown
from gcnbench.harness.config.private_hydra import unresolved
from gcnbench.harness.config.schema import DECLARED_BY, GROUPS, RANKS, own_keys
from gcnbench.harness.config.secrets import require_whole
from gcnbench.harness.config.variants import take_variants
from gcnbench.results.record import flatten, is_sweep_wide

EDGE_KEYS = ("graph.edges_per_node", "graph.edges", "graph.density")
SHAPE_KEYS = (
    *EDGE_KEYS, "graph.nodes", "graph.features", "graph.classes", "graph.labels",
    "graph.train_share",
)  # fmt: skip


class Sweep:
    """What one call asks for. Making it, and each method, raises UsageError for bad input."""

    verb = ""  # the command, unless it is the plain one
    defaults: Sequence[str] = ()  # overrides that the user's own replace
    preset_group = "sweep"

    def __init__(self, overrides: Sequence[str], files: ConfigFiles) -> None:
        words = ["gcnbench", *self.verb.split(), *files.options(), *map(shown, overrides)]
        self.command = shlex.join(words)
        self.given = parse_axes([*self.defaults, *overrides])
        self.composer = Composer(files)
        if "graph.path" in self.given:
            self.given.setdefault("graph", ["file"])
        with self.composer.hydra.active(), naming_the_key():
            self._preset = self._take_one(self.preset_group)
            self.launcher_choice = self._take_one(launcher.GROUP)
            self.launcher_keys = launcher.take_keys(self.given)
            self._base = self._compose_base()
            self.launcher, self.notes = self._read_launcher()

    def _take_one(self, group: str) -> dict[str, str]:
        if len(names := self._choices(group, self.given.pop(group, []))) > 1:
            raise UsageError(
                f"{group} holds for a whole sweep; give one, and run the others after it"
            )
        return {group: names[0]} if names else {}

    def _choices(self, group: str, values: list[Any]) -> list[str]:
        known = self.composer.choices(group) if values else []
        names: list[str] = []
        for value in values:
            if group == "model" and own_model.is_own(value):
                names.append(value)
                continue
            found = value.filter(known) if isinstance(value, Glob) else [value]
            if not found:
                raise UsageError(f"{group}=glob(…) matches none of {', '.join(known)}")
            if found[0] not in known:
                raise UsageError(
                    f"{group}={value}: no such {group}.{suggestion(str(value), known)} "
                    f"Choose from {', '.join(known)}"
                    f"{', or name your own as FILE.py:CLASS' * (group == 'model')}."
                )
            names += found
        return names

    def _compose_base(self) -> DictConfig | None:
        """Before any choice of graph, model or engine; None if no file can add to the call."""
        own = {k: name for k, name in self.launcher_choice.items() if name not in launcher.CLUSTERS}
        needed = self._preset or own or self.composer.primary
        return self.composer.compose(self._preset | own) if needed else None

    def _read_launcher(self) -> tuple[Launcher | None, list[str]]:
        """The keys that were typed, over those of the preset or of the user's launcher file."""
        written = self._base.hydra.launcher if self._base else OmegaConf.create()
        node = OmegaConf.create(OmegaConf.to_container(written, resolve=True))
        for key, value in self.launcher_keys.items():
            OmegaConf.update(node, key.removeprefix(launcher.PREFIX), value)
        choice = self.launcher_choice.get(launcher.GROUP)
        # Unresolved, so that a ${VARIABLE} in `setup` is left to the shell.
        found, notes = launcher.read_launcher(unresolved(node), choice, list(self.launcher_keys))
        if found and self.verb:
            raise UsageError(
                f"gcnbench {self.verb.split()[0]} runs on one machine and takes no launcher; give "
                "hydra/launcher=basic, and start it with srun or sbatch to use a node of a cluster"
            )
        return found, notes

    def axes(self, auto_threads: int) -> Axes:
        """The values of each key: those of the preset, unless the key was given."""
        counts = sorted({*(2**k for k in range(auto_threads.bit_length())), auto_threads})
        add_resolver("gcnbench.thread_counts", lambda: ",".join(map(str, counts)))
        params = (self._base.hydra.sweeper.params or {}) if self._base else {}
        axes = parse_axes(f"{key}={values}" for key, values in params.items())
        if "shape" in self.given:
            axes = {key: values for key, values in axes.items() if key not in SHAPE_KEYS}
        if any(key in self.given for key in EDGE_KEYS):
            # One way to give the edges replaces the preset's, whichever that was.
            axes = {key: values for key, values in axes.items() if key not in EDGE_KEYS}
            axes |= {key: [None] for key in EDGE_KEYS[1:]}
        return axes | self.given

    def configs(self, auto_threads: int) -> list[dict[str, Any]]:
        with self.composer.hydra.active(), naming_the_key():
            configs = [_resolved(config) for config in self.expand(self.axes(auto_threads))]
        for config in configs:
            config["name"] = str(config["name"])  # YAML reads a name such as 2017 as a number
            self.composer.secrets.hidden(config, stars)  # before any message can quote them
            require_whole(config)
            self.check(config)
        notes = drop_training_keys(configs, self.given)
        self.notes += [note for note in notes if note not in self.notes]
        return configs

    def check(self, config: dict[str, Any]) -> None:
        """For what one command cannot run."""

    def expand(self, axes: Axes, whole: bool = False) -> Iterator[DictConfig]:
        """Each case's config, which holds only until the next is asked for."""
        groups = [*GROUPS, "recipe", "shape"]
        groups += sorted(self.composer.groups - {*groups})
        chosen = {group: self._choices(group, axes[group]) for group in groups if group in axes}
        values = {key: values for key, values in axes.items() if key not in chosen}
        size = _size(chosen | values)
        (name,) = values.pop("name", [None])
        fixed = self._preset | (self.launcher_choice if whole else {})
        choices = (dict(zip(chosen, choice, strict=True)) for choice in product(*chosen.values()))
        composed = [self.composer.compose(_shape_last(own | fixed), whole) for own in choices]
        for config in composed:
            self._drop_built_in_options(config, values)
        written = [unresolved(config) for config in composed]
        known = [_keys(plain, values) for plain in written]
        for key in filterfalse(self._is_of_a_replaced_choice, values):
            self._require_known(key, set().union(*known))
        for config, plain, keys in zip(composed, written, known, strict=True):
            config.name = name or plain["name"] or self._name(size)
            folders = plain["out"], plain["hydra"]["sweep"]["dir"], plain["hydra"]["run"]["dir"]
            config.out = next(filter(None, folders), None)
            # An option of one engine, say, leaves the other engines as they are.
            own = {k: v for k, v in values.items() if k in keys or k.startswith("engine.env.")}
            for combination in product(*own.values()):
                for key, value in zip(own, combination, strict=True):
                    OmegaConf.update(config, key, value, merge=False, force_add=True)
                yield config

    def _drop_built_in_options(self, config: DictConfig, values: Axes) -> None:
        """A recipe may set `model.norm`, and a result must not claim it for the user's module."""
        if not own_model.is_own(unresolved(config.model)["name"]):
            return
        swept = (key.split(".")[1] for key in values if key.startswith("model."))
        if unused := sorted({*map(str, config.model), *swept} - own_model.KEYS):
            note = (
                f"Your own model is not given {', '.join(f'model.{name}' for name in unused)}. "
                f"Pass what it takes as {own_model.ARGS}.NAME=VALUE."
            )
            self.notes += [note] * (note not in self.notes)
        with open_dict(config):
            for name in unused:
                config.model.pop(name, None)

    def _name(self, size: int) -> str:
        primary = self.composer.primary and self.composer.primary.stem
        named = self.verb.replace(" ", "-") or self._preset.get(self.preset_group) or primary
        return named or ("sweep" if size > 1 else "case")

    def _is_of_a_replaced_choice(self, key: str) -> bool:
        """A preset may set `model.heads` for its gat, and the user then ask for gcn alone."""
        group, _, name = key.partition(".")
        replaced = key not in self.given and group in GROUPS and group in self.given
        return replaced and bool(self.composer.choices_with_key(group, name))

    def _require_known(self, key: str, known: set[str]) -> None:
        if key in known or key.startswith("engine.env."):
            return
        hint = suggestion(key, [*known, *GROUPS, "sweep", "recipe", "shape", launcher.GROUP])
        group, _, name = key.partition(".")
        if inside := sorted(name for name in known if name.startswith(f"{key}.")):
            hint = f" Set one of {', '.join(inside)}."
        elif own_model.is_argument(key):
            hint = " Only your own model takes it, as in model=net.py:Net."
        elif group == "model" and own_model.ARGS in known:
            hint = f" To pass it to your own model, write {own_model.ARGS}.{name}."
        elif group in GROUPS and (owners := self.composer.choices_with_key(group, name)):
            hint = f" Only {group}={' and '.join(owners)} can take it."
        raise UsageError(f"{key}: no such key.{hint} gcnbench --help lists the keys.")


@contextmanager
def naming_the_key() -> Iterator[None]:
    try:
        yield
    except OmegaConfBaseException as error:
        cause = str(error).splitlines()[0]
        may_be_private = error.full_key == "tracking.uri" or isinstance(error, GrammarParseError)
        if may_be_private and "Environment variable" not in cause:
            cause = r"cannot resolve it; write \${ for a plain ${"  # the cause may quote a password
        raise UsageError(f"{error.full_key}: {cause}") from None


def _shape_last(choices: dict[str, str]) -> dict[str, str]:
    """The later file wins, and a shape's sizes replace those of a preset."""
    return dict(sorted(choices.items(), key=lambda choice: choice[0] == "shape"))


def _size(axes: Axes) -> int:
    for key, values in axes.items():
        if isinstance(values[0], Glob):
            raise UsageError(f"{key}: glob lists a group's choices only, as in model=glob(*)")
        if len(values) > 1 and is_sweep_wide(key):
            raise UsageError(f"{key} holds for a whole sweep; give one value")
    if (size := math.prod(map(len, axes.values()))) > MAX_RUNS:
        swept = ", ".join(key for key, values in axes.items() if len(values) > 1)
        raise UsageError(
            f"{swept}: at least {size:,} cases, and a plan holds at most {MAX_RUNS:,}; "
            "sweep fewer values, or split the sweep"
        )
    return size


def _resolved(config: DictConfig) -> dict[str, Any]:
    """Without Hydra's own node, which stays in the config for interpolations to use."""
    values = {str(key): config[key] for key in config if key != "hydra"}
    return {
        key: OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
        if OmegaConf.is_config(value)
        else value
        for key, value in values.items()
    }


def _keys(plain: dict[str, Any], asked: Axes) -> set[str]:
    """Those that an override can set."""
    take_variants(plain["engine"])
    declared = {f"{group}.{name}" for group in GROUPS for name in own_keys(group, plain[group])}
    fixed = {f"{group}.{name}" for group in GROUPS for name in ("name", DECLARED_BY, RANKS)}
    if own_model.is_own(plain["model"]["name"]):
        declared |= {own_model.ARGS, *filter(own_model.is_argument, asked)}
        fixed.add("model.target")
    return {key for key in flatten(plain) if not key.startswith("hydra.")} - fixed | declared
