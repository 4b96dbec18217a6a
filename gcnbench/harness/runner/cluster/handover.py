"""Secrets reach a job in its environment, since its task and its script are files within `out`."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from gcnbench.base.errors import UsageError
from gcnbench.base.hiding import scrub
from gcnbench.harness.case import Case
from gcnbench.results.identity import digest

PREFIX = "GCNBENCH_SECRET_"


def _variable(case: Case) -> str:
    return PREFIX + digest(case.hidden)


def variables_for(cases: Iterable[Case]) -> dict[str, str]:
    return {_variable(case): json.dumps(case.secrets()) for case in cases if case.hidden}


def without_secrets(case: Case) -> Case:
    """It keeps its id."""
    shown = case.shown()
    install = case.engine.install and scrub(case.engine.install)  # it is only ever printed
    return replace(shown, engine=replace(shown.engine, install=install))


def with_secrets(case: Case) -> Case:
    """In the job, whose children do not inherit the variables."""
    given = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(PREFIX)}
    if not case.hidden:
        return case
    if _variable(case) not in given:
        raise UsageError(
            f"the job lacks {_variable(case)}, which holds the secrets of its case; let Slurm "
            "export the environment, with +hydra.launcher.additional_parameters.export=ALL"
        )
    whole = case.with_values(json.loads(given[_variable(case)]))
    whole.remember_secrets()
    return whole


def script_lines(lines: list[str]) -> tuple[list[str], dict[str, str]]:
    """The lines of `setup` as the script has them, and the variables for those with a secret."""
    names = {line: f"{PREFIX}LINE_{n}" for n, line in enumerate(lines) if scrub(line) != line}
    written = [f'eval "${names[line]}"' if line in names else line for line in lines]
    return written, {name: line for line, name in names.items()}


@contextmanager
def exported(variables: dict[str, str]) -> Iterator[None]:
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
