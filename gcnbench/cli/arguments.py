"""Argument parsing that the commands share."""

import argparse
from pathlib import Path
from typing import NoReturn

from gcnbench.errors import UsageError
from gcnbench.results.tracking.uris import redact


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None) -> None:
        super().__init__(f"gcnbench {command}".strip(), description=description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")

    def add_overrides(self) -> None:
        self.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="see gcnbench --help")
        self.add_argument(
            "--config-dir", "-cd", type=Path, action="append", default=[], metavar="DIR",
            help="a folder with your own YAML files and their code",
        )  # fmt: skip

    def add_tracking_keys(self) -> None:
        self.add_argument(
            "keys", nargs="*", metavar="KEY=VALUE", help="tracking.uri and tracking.experiment"
        )


def read_tracking_keys(keys: list[str]) -> tuple[str | None, str | None]:
    """The URI and the experiment, where they are given."""
    values: dict[str, str | None] = {"tracking.uri": None, "tracking.experiment": None}
    for word in keys:
        key, _, value = word.partition("=")
        if key not in values or not value:
            shown = key if value else redact(word)
            raise UsageError(f"{shown}: give tracking.uri=URI or tracking.experiment=NAME")
        values[key] = value
    return values["tracking.uri"], values["tracking.experiment"]
