"""gcnbench from Python. `gcnbench.run`, `gcnbench.load_results` and their kin live here."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

from gcnbench.analysis import comparison, prediction
from gcnbench.analysis.prediction import Prediction
from gcnbench.config.planning import make_capacity_plan, make_plan
from gcnbench.harness.capacity import Capacity, find_capacities
from gcnbench.harness.display import Display
from gcnbench.harness.sweep import run_sweep
from gcnbench.report.sections import regression_lines
from gcnbench.result import Result
from gcnbench.store import read_results

Folder = str | os.PathLike[str]


def run(*overrides: str, config_dirs: Iterable[Folder] = (), quiet: bool = False) -> list[Result]:
    """Run what `gcnbench OVERRIDES` would, and return a result for each case and repeat."""
    return run_sweep(make_plan(overrides, [Path(d) for d in config_dirs]), Display(quiet))


def capacity(
    *overrides: str, config_dirs: Iterable[Folder] = (), quiet: bool = False
) -> list[Capacity]:
    """Run what `gcnbench capacity OVERRIDES` would, and return the entries of capacity.json."""
    plan = make_capacity_plan(overrides, [Path(d) for d in config_dirs])
    return find_capacities(plan, Display(quiet))


def predict(
    results: Iterable[Result], nodes: int, edges: int, memory: int | None = None
) -> list[Prediction]:
    """The entries that `gcnbench predict --json` prints. `memory` is in bytes."""
    return prediction.predict(list(results), nodes, edges, memory, warnings.warn)


def compare(old: Iterable[Result], new: Iterable[Result], threshold: float = 0.15) -> list[str]:
    """The regressions that `gcnbench compare` finds, a line each."""
    return regression_lines(comparison.compare(list(old), list(new), threshold))


def load_results(folder: Folder) -> list[Result]:
    """From a sweep's folder, or from a results.jsonl."""
    return read_results(Path(folder), warnings.warn)
