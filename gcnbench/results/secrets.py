"""Hide the secrets that release 0.1.0 stored, as its rows and studies are read."""

import re
import shlex
from contextlib import suppress
from typing import Any

from gcnbench.base.hiding import (
    HIDDEN,
    hide,
    hide_command,
    is_secret,
    may_be_secret,
    remember,
    scrub,
    stars,
)
from gcnbench.results.marks import mark
from gcnbench.results.record import MESSAGES, flatten

_VARIABLE = re.compile(r"\$\{oc\.env:(\w+)[^{}]*\}")


def hide_in_row(row: dict[str, Any]) -> dict[str, Any]:
    """The config comes first, since it shows what to look for in the texts."""
    shown = dict(row)
    if row.get("config"):
        shown["config"] = _hide_in_config(row["config"], row.get("command") or "")
    if row.get("command"):
        shown["command"] = hide_command(row["command"])
    return shown | {name: scrub(row[name]) for name in MESSAGES if row.get(name)}


def hide_in_study(study: dict[str, Any]) -> dict[str, Any]:
    configs = [_hide_in_config(config, study["command"]) for config in study["configs"]]
    shown = study | {"configs": configs, "command": hide_command(study["command"])}
    if configs == study["configs"]:
        return shown
    return shown | {name: _scrubbed(study[name]) for name in ("notes", "rows", "charts")}


def _scrubbed(value: Any) -> Any:
    """A study names its cases by their settings, so marks have to keep the names apart."""
    if isinstance(value, dict):
        return {_scrubbed(key): _scrubbed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_scrubbed, value))
    return scrub(value, mark) if isinstance(value, str) else value


def _hide_in_config(config: dict[str, Any], command: str) -> dict[str, Any]:
    secrets = _from_the_environment(config, command) if "oc.env" in command else []
    for secret in secrets:
        remember(secret)  # so that it is found in the row's texts too
    return {
        key: hide(key, value, stars if key == "tracking" else mark, secrets)
        for key, value in config.items()
    }


def _from_the_environment(config: dict[str, Any], command: str) -> list[str]:
    """The command has `key=a${oc.env:TOKEN}b` where the config has the token between a and b."""
    values, secrets = flatten(config), []
    with suppress(ValueError):
        for word in shlex.split(command):
            key, _, typed = word.lstrip("+").partition("=")
            parts, value = _VARIABLE.split(typed.strip("'\"")), str(values.get(key, ""))
            found = re.fullmatch("(.*)".join(map(re.escape, parts[::2])), value, re.DOTALL)
            taken = found.groups() if found else [value] * len(parts[1::2])
            pairs = zip(parts[1::2], taken, strict=True)
            is_users_own = key.startswith(("engine.env.", "model.args."))
            counts = may_be_secret if is_users_own else is_secret
            secrets += [text for name, text in pairs if counts(name, text)]
    return [secret for secret in secrets if HIDDEN not in secret]
