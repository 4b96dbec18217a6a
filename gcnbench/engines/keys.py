"""The own keys of the engines on torch, whose modules the parent cannot import."""

from dataclasses import dataclass
from typing import Annotated

from gcnbench.base.keys import Key


@dataclass(frozen=True)
class TorchOptions:
    compile: Annotated[bool, Key("Train under `torch.compile`. Compiling counts as set-up")] = False
