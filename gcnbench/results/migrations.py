"""Bring what an earlier release stored to today's form, as it is read.

| Release 0.1.0 stored | It is read |
|---|---|
| Secrets in rows, studies and capacity files | With marks in their place |
| Searches without their case or code | With those of the probe that ended them |
| Trials without their code, under keys that hashed import paths | By their names and seeds |
| Reports without a list of their files | By their form, in report/unlisted.py |
| MLflow runs without a `code` tag | With the code that their `machine.*` tags give |

A row keeps its id, which its files and its MLflow run bear. identity.py pairs it with later rows.
"""

import re
import shlex
from collections.abc import Iterable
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
from gcnbench.results.identity import case_settings, measured_settings
from gcnbench.results.marks import mark
from gcnbench.results.record import MESSAGES, Result, ResultKey, code_of, flatten

OLD_VIEW = "mlflow.sharedViewState.gcnbench"  # an experiment's charts, which mixed all sweeps
_VARIABLE = re.compile(r"\$\{oc\.env:(\w+)[^{}]*\}")


def upgrade_row(row: dict[str, Any]) -> dict[str, Any]:
    """The config comes first, since it shows what to look for in the texts."""
    if _is_current(row):
        return row
    shown = dict(row)
    if row.get("config"):
        shown["config"] = _hide_in_config(row["config"], row.get("command") or "")
    if row.get("command"):
        shown["command"] = hide_command(row["command"])
    return shown | {name: scrub(row[name]) for name in MESSAGES if row.get(name)}


def upgrade_study(study: dict[str, Any]) -> dict[str, Any]:
    configs = [_hide_in_config(config, study["command"]) for config in study["configs"]]
    shown = study | {"configs": configs, "command": hide_command(study["command"])}
    if configs == study["configs"]:
        return shown
    return shown | {name: _scrubbed(study[name]) for name in ("notes", "rows", "charts")}


def upgrade_search(entry: dict[str, Any], probes: Iterable[Result]) -> dict[str, Any]:
    """An entry of capacity.json. `probes` are the results of its folder."""
    entry = entry | {name: hide("", entry.get(name), mark) for name in ("settings", "case")}
    if entry["case"] and entry.get("code"):
        return entry
    probe = next((probe for probe in probes if _can_have_ended(entry, probe)), None)
    if probe is None:
        return entry
    return entry | {"case": entry["case"] or measured_settings(probe.config), "code": probe.code}


def upgrade_trial(entry: dict[str, Any]) -> dict[str, Any]:
    """A line of trials.jsonl."""
    if "code" in entry:
        return entry
    return entry | {"code": "0.1.0", "key": key_by_name(entry["what"], entry["seed"])}


def key_by_name(label: str, seed: int) -> str:
    """That of an upgraded trial."""
    return f"{label}, seed {seed}"


def run_key(tags: dict[str, str]) -> ResultKey:
    """That of an MLflow run's result. The attempts at one measurement share it."""
    machine = {k.removeprefix("machine."): tags[k] for k in tags if k.startswith("machine.")}
    code = code_of(machine, tags.get("sweep_id", ""))
    return tags.get("case_id", ""), int(tags.get("repeat", 0)), code


def _is_current(row: dict[str, Any]) -> bool:
    """Rows have been stored without secrets for as long as they have named their source."""
    return bool(row.get("machine", {}).get("source"))


def _can_have_ended(search: dict[str, Any], probe: Result) -> bool:
    if (probe.engine, probe.device) != (search["engine"], search["device"]):
        return False
    if nodes := search.get("largest_ok_nodes"):
        return (probe.nodes, probe.epoch_median_seconds) == (nodes, search.get("epoch_seconds"))
    own = {key.removesuffix(".name"): v for key, v in case_settings(probe.config).items()}
    same = all(own.get(key, value) == value for key, value in search["settings"].items())
    return same and probe.status == (search.get("stopped_by") or "oom")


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
