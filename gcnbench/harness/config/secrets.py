"""The secrets in a config: those that their key or form gives away, and those from `oc.env`."""

import os
from dataclasses import replace
from typing import Any

from omegaconf.resolvers import oc

from gcnbench.base.errors import UsageError
from gcnbench.base.hiding import HIDDEN, Cover, hide, is_secret, may_be_secret, remember, stars
from gcnbench.harness.case import Case
from gcnbench.harness.config.schema import GROUPS
from gcnbench.results.marks import mark
from gcnbench.results.record import flatten

_NAMES = "name", "target"  # of a choice; they are looked up, so they hold no secret


class Secrets:
    def __init__(self) -> None:
        self._certain: set[str] = set()
        self._possible: set[str] = set()  # hidden only where a user's own code may take them

    def read_variable(self, name: str, *default: Any) -> str | None:
        """OmegaConf's `oc.env`. Once resolved, a value no longer shows where it came from."""
        if value := oc.env(name, *default):
            if is_secret(name, value):
                self._certain.add(value)
                remember(value)
            elif may_be_secret(name, value) and not os.path.exists(value):
                self._possible.add(value)
        return value

    def hidden(self, config: dict[str, Any], cover: Cover = mark) -> dict[str, Any]:
        shown = {}
        for key, value in config.items():
            if key in GROUPS:
                names = {name: value[name] for name in _NAMES if name in value}
                shown[key] = self._hide_in_choice(key, value, cover) | names
            else:  # a mark tells cases apart, and the store is no part of a case
                shown[key] = hide(key, value, stars if key == "tracking" else cover, self._certain)
        return shown

    def marked(self, case: Case) -> Case:
        """With what stands in for its secrets, in its id too."""
        hidden = {}
        for key, whole in case.free_values().items():
            shown = self._hide_in_choice(key, whole, mark)
            if own := {name: value for name, value in shown.items() if value != whole[name]}:
                hidden[key] = own
        return replace(case, hidden=hidden)

    def _hide_in_choice(self, key: str, values: dict[str, Any], cover: Cover) -> dict[str, Any]:
        def remembering(secret: str) -> str:
            return remember(secret, cover)

        return hide(key, values, remembering, self._certain | self._possible)


def require_whole(config: dict[str, Any]) -> None:
    """As when a stored command, or what `--cfg` printed, is run again."""
    for key, value in flatten({group: config[group] for group in GROUPS}).items():
        if HIDDEN in str(value):
            raise UsageError(f"{key}={value}: secrets are never stored; give the value whole")
