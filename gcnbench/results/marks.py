"""What stands in for a secret where cases that differ in it have to stay apart.

A plain hash of a short password could be guessed from a published result. So a mark is keyed, and
the key stays with the user.
"""

import functools
import hmac
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from gcnbench.base.folders import users_folder
from gcnbench.base.hiding import HIDDEN

KEY_BYTES = 32


def mark(secret: str) -> str:
    import platformdirs  # which a bare node lacks, and needs only for a secret

    key = _key(users_folder(platformdirs.user_state_path))
    return HIDDEN + hmac.digest(key, secret.encode(errors="backslashreplace"), "sha256").hex()[:8]


@functools.cache
def _key(folder: Path) -> bytes:
    with suppress(OSError):
        return _kept(folder / "key")
    return os.urandom(KEY_BYTES)  # cases with a secret are then measured again by each command


def _kept(file: Path) -> bytes:
    """Only the user can read it. Of two commands that make it at once, one wins."""
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=file.parent) as new, suppress(FileExistsError):
            new.write(os.urandom(KEY_BYTES))
            new.flush()
            os.link(new.name, file)
    if len(key := file.read_bytes()) < KEY_BYTES:
        raise OSError(f"{file} is cut short")
    return key
