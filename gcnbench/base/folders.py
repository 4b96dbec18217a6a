"""Somewhere to keep a cache, also for a user with no home folder, as in many containers."""

import os
import stat
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def users_folder(find: Callable[[str], Path]) -> Path:
    """Ours, by one of the functions of platformdirs, which raise if the user has no home."""
    try:
        preferred = find("gcnbench")
    except RuntimeError:
        preferred = Path("~/gcnbench")
    return cache_folder(preferred)


def cache_folder(preferred: Path) -> Path:
    """`preferred` if it can be written or made, or else its namesake among temporary files."""
    if preferred.is_absolute():  # without a home, `~` stays as it is
        nearest = next(filter(os.path.exists, (preferred, *preferred.parents)), "")
        if os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK):
            return preferred
    return _private_folder() / preferred.name


def stand_in_home() -> dict[str, str]:
    """For the environment of a child, since MLflow cannot be imported without a home."""
    if os.path.expanduser("~") == "~":
        with suppress(OSError):
            return {"HOME": str(_private_folder())}
    return {}


def _private_folder() -> Path:
    """A cache holds code that we run, so nobody else may be able to write to it."""
    if sys.platform == "win32":  # each user has a temporary folder
        return Path(tempfile.gettempdir(), "gcnbench")
    folder = Path(tempfile.gettempdir(), f"gcnbench-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o022:
        raise PermissionError(f"{folder} is not this user's alone; remove it, or set TMPDIR")
    return folder
