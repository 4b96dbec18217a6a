"""`save_model=true`: the model of the epoch that the result reports."""

from pathlib import Path
from typing import Any

import numpy as np

from gcnbench.base.errors import Unsupported, one_line
from gcnbench.fitting.snapshot import Snapshots
from gcnbench.graphs.files import load_encoding
from gcnbench.harness.case import Case
from gcnbench.training.engine import Engine
from gcnbench.training.problem import Problem


class ModelSaver:
    """Make it before the engine. A model that cannot be saved is still measured."""

    def __init__(self, problem: Problem, case: Case, graph_file: Path, file: Path) -> None:
        self.graph_file = graph_file
        self.file, self.names, self.own = file, problem.names, case.model.own
        self.tried = False
        self.refusal: str | None = None  # another try would end the same way
        self.failure: str | None = None
        try:
            self.snapshots = None if self.own else Snapshots(problem, case)
        except Unsupported as error:
            self.refusal = str(error)

    def save(self, engine: Engine) -> None:
        """Straight to the disk, so that no copy stays in the memory that is being measured."""
        self.tried, self.failure = True, None
        try:
            if not self.refusal:
                self._write(engine)
        except Unsupported as error:
            self.refusal = str(error)
        except (OSError, MemoryError) as error:
            self.failure = one_line(error)

    def _write(self, engine: Engine) -> None:
        if self.snapshots:
            self.snapshots.take(engine, load_encoding(self.graph_file)).save(self.file)
            return
        state: dict[str, Any] = dict(zip(self.names, engine.weights(), strict=True))
        with self.file.open("wb") as stream:
            np.savez(stream, **state)
