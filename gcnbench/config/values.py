"""Read one value of a config, or say which key is wrong and what it takes."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from gcnbench.errors import UsageError
from gcnbench.units import parse_bytes


class Values:
    """Each getter also writes the value back in its normal form, as results will store it."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.config = config

    def _place(self, key: str) -> tuple[dict[str, Any], str]:
        section, _, name = key.rpartition(".")
        return (self.config[section] if section else self.config), name

    def __getitem__(self, key: str) -> Any:
        section, name = self._place(key)
        return section.get(name)

    def set(self, key: str, value: Any) -> Any:
        section, name = self._place(key)
        section[name] = value
        return value

    def refuse(self, key: str, wanted: str) -> NoReturn:
        value = self[key]
        shown = (
            str(value).lower() if isinstance(value, bool) else "null" if value is None else value
        )
        raise UsageError(f"{key}={shown}: {wanted}")

    def number(self, key: str, wanted: str, fits: Callable[[float], bool]) -> float:
        value = self[key]
        try:
            number = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not (math.isfinite(number) and fits(number)):
            self.refuse(key, f"give {wanted}")
        return self.set(key, number)

    def positive(self, key: str) -> float:
        return self.number(key, "a number above 0", lambda x: x > 0)

    def share(self, key: str) -> float:
        return self.number(key, "a share above 0, up to 1", lambda x: 0 < x <= 1)

    def whole(self, key: str, least: int, most: int = 2**31 - 1) -> int:
        given = self[key]
        self.number(
            key, f"a whole number, {least} or more", lambda x: x.is_integer() and x >= least
        )
        value = self.set(key, given if isinstance(given, int) else int(self[key]))
        if value > most:
            self.refuse(key, f"give at most {most:,}")
        return value

    def count(self, key: str) -> int:
        return self.whole(key, 1)

    def flag(self, key: str) -> bool:
        if not isinstance(self[key], bool):
            self.refuse(key, "give true or false")
        return self[key]

    def choice(self, key: str, *options: str) -> str:
        if self[key] not in options:
            self.refuse(key, f"give {' or '.join(options)}")
        return self[key]

    def text(self, key: str, wanted: str) -> str:
        if not (isinstance(self[key], str) and self[key].strip()):
            self.refuse(key, f"give {wanted}")
        return self[key]

    def path(self, key: str, wanted: str) -> Path:
        path = Path(self.text(key, wanted))
        home = path.parts[0] if str(path).startswith("~") else None
        if home and not os.path.isdir(os.path.expanduser(home)):
            self.refuse(key, f"{home} is no user's home folder here; give {wanted} without the ~")
        return Path(os.path.expanduser(path))

    def size(self, key: str, least: int = 1) -> int:
        size = parse_bytes(str(self[key]))
        if size is None or size < least:
            self.refuse(key, "give a size such as 512MiB or 4GB, or a number of bytes")
        return self.set(key, size)

    def limit(self, key: str) -> int | None:
        return None if self[key] == "auto" else self.size(key)
