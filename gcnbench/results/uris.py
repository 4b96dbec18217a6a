"""MLflow's tracking URIs: which one applies, their kinds, and keeping credentials out of sight."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from gcnbench.base.hiding import HIDDEN

DEFAULT_URI, DEFAULT_EXPERIMENT = "sqlite:///mlflow.db", "gcnbench"
# Greedy, since people leave "@" and "/" in passwords unescaped.
_USER = re.compile(r"^([\w+.-]+://)(.*)@", re.DOTALL)
_QUERY_VALUE = re.compile(r"([?&;][\w.-]+=)([^&;#]+)")
_SQLITE_FILE = re.compile(r"sqlite:///(?!file:)([^?]+)")


@dataclass(frozen=True)
class Tracking:
    """The store and the experiment that runs go to."""

    uri: str
    experiment: str | None  # None if only its id is known
    experiment_id: str | None = None


def choose_tracking(
    uri: str | None = None, experiment: str | None = None, earlier: Tracking | None = None
) -> Tracking:
    """What is given comes first, then MLflow's variables, then what an earlier sweep used."""
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or (earlier and earlier.uri) or DEFAULT_URI
    if experiment:
        return Tracking(uri, experiment)
    name, number = (os.environ.get(f"MLFLOW_EXPERIMENT_{x}") or None for x in ("NAME", "ID"))
    if name or number:
        return Tracking(uri, name, number)
    if earlier and earlier.experiment:
        return Tracking(uri, earlier.experiment)
    if earlier and earlier.experiment_id and earlier.uri == redact(uri):  # ids differ by store
        return Tracking(uri, None, earlier.experiment_id)
    return Tracking(uri, DEFAULT_EXPERIMENT)


def sqlite_file(uri: str) -> Path | None:
    """None for other stores, and for SQLite's own `file:` form, which is left to MLflow."""
    match = _SQLITE_FILE.match(uri)
    return Path(unquote(match[1])) if match else None


def sqlite_uri(file: Path) -> str:
    """SQLAlchemy decodes the path only from 2.1 on, so no more is escaped than must be."""
    return "sqlite:///" + re.sub("%(?=[0-9A-Fa-f]{2})", "%25", str(file)).replace("?", "%3F")


def with_file(uri: str, file: Path) -> str:
    """A SQLite URI with the same options, for another file."""
    return _SQLITE_FILE.sub(lambda _: sqlite_uri(file), uri, count=1)


def for_mlflow(uri: str) -> str:
    """The spelling under which MLflow opens the file that `sqlite_file` names."""
    return with_file(uri, file) if (file := sqlite_file(uri)) else uri


def is_databricks(uri: str) -> bool:
    return uri == "databricks" or uri.startswith("databricks://")


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def redact(uri: str) -> str:
    """Hides the user part and all query values, any of which may be a token."""
    if uri.startswith(("sqlite:", "file:")):
        return uri
    return _QUERY_VALUE.sub(rf"\1{HIDDEN}", _USER.sub(rf"\1{HIDDEN}@", uri))


def scrub(text: str, uri: str) -> str:
    """Remove the URI's credentials from a message, wherever a library put them."""
    if redact(uri) == uri:
        return text
    secrets = [value for _, value in _QUERY_VALUE.findall(uri)]
    if user := _USER.match(uri):
        password = user[2].partition(":")[2] or user[2]
        secrets += [user[2], password, *re.split(r"[@/:#?]", password)]
    text = text.replace(uri, redact(uri))
    for secret in sorted({*secrets, *map(unquote, secrets)}, key=len, reverse=True):
        if len(secret) > 2:
            text = text.replace(secret, HIDDEN)
    return text
