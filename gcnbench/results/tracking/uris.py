"""Tracking URIs: their kinds, the file behind one, and keeping credentials out of sight."""

import re
from pathlib import Path
from urllib.parse import unquote

HIDDEN = "***"
QUIET_MLFLOW = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
# Greedy, since people leave "@" and "/" in passwords unescaped.
_USER = re.compile(r"^([\w+.-]+://)(.*)@", re.DOTALL)
_QUERY_VALUE = re.compile(r"([?&;][\w.-]+=)([^&;#]+)")
_SQLITE_FILE = re.compile(r"sqlite:///(?!file:)([^?]+)")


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
