"""The user's own `torch.nn.Module`, as in `model=net.py:Net` or `model=package.module:Net`."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gcnbench.models.layers import Widths
from gcnbench.models.model import Model
from gcnbench.models.operations import Parameter
from gcnbench.training.settings import ModelSpec


@dataclass(frozen=True, kw_only=True)
class OwnModel(Model):
    """Its shapes are known only to the module, so `initial_state` builds one to draw them."""

    spec: ModelSpec
    inputs: int = 0  # this and `classes` are set with the problem
    classes: int = 0

    def all_parameters(self, widths: Widths) -> list[Parameter]:
        return []

    def offered(self) -> dict[str, Any]:
        """The arguments that it is given if it accepts them, by PyG's names."""
        return {
            "in_channels": self.inputs,
            "hidden_channels": self.spec.hidden,
            "out_channels": self.classes,
            "num_layers": self.spec.layers,
            "dropout": self.spec.dropout,
        }


class Source(NamedTuple):
    """Where a model's code is."""

    module: str  # the name to import it under
    file: Path | None  # unless that name finds it
    folders: list[str]  # searched before Python's own, as a script's folder is
    name: str  # of the class or function


def named_file(spec: ModelSpec) -> Path | None:
    place = spec.target.rpartition(":")[0]
    return Path(str(spec.working_dir), os.path.expanduser(place)) if place.endswith(".py") else None


def source_of(spec: ModelSpec) -> Source:
    (place, _, name), working = spec.target.rpartition(":"), str(spec.working_dir)
    if not (file := named_file(spec)):
        return Source(place, None, [working], name)
    file = Path(os.path.realpath(file))
    root, parts = file.parent, [file.stem]
    while all(map(str.isidentifier, [root.name, *parts])) and (root / "__init__.py").is_file():
        root, parts = root.parent, [root.name, *parts]
    folders = list(dict.fromkeys([str(root), str(file.parent), working]))
    if len(parts) > 1:  # as a member of its package, so that its relative imports work
        return Source(".".join(parts).removesuffix(".__init__"), None, folders, name)
    # PyG generates code that imports a layer's module, so its name has to be an identifier.
    return Source(re.sub(r"\W|^(?=\d)", "_", file.stem), file, folders, name)
