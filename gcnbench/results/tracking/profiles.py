"""What the run of a profiled case has attached."""

import os
from pathlib import Path

from gcnbench.results.analysis.points import make_points
from gcnbench.results.record import Result
from gcnbench.results.report.pages import markdown_page
from gcnbench.results.report.profile_tables import profile_tables

TABLE = "operations.md"


def traces(result: Result, folder: Path) -> list[str]:
    """The row may be a stranger's, so it cannot send a file from outside the folder to a store."""
    file = (folder / (result.profile_file or "")).resolve()
    return [str(file)] if file.is_relative_to(folder) and os.path.isfile(file) else []


def tables(result: Result) -> dict[str, str]:
    """The report's table of its operations, by the name of its file."""
    if not result.profile_operations:
        return {}
    found = profile_tables(make_points([result]))
    return {TABLE: markdown_page("The costliest operations", [], [], found)}
