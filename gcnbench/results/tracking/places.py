"""Where tracking keeps files, for the processes that do not import MLflow too."""

from pathlib import Path

STOPPED = ".unfinished"  # in a sweep's folder, from its first case until it has run its last


def artifact_folder(store: Path | None) -> Path:
    """Beside a SQLite store, or else in the working folder, as `mlflow server` has it."""
    return (store.resolve().parent if store else Path.cwd()) / "mlartifacts"
