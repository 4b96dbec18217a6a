"""`save_model=true`: the model of the epoch that the result reports."""

from collections.abc import Iterator
from contextlib import contextmanager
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

    def __init__(
        self, problem: Problem, case: Case, graph_file: Path, file: Path, rank: int = 0
    ) -> None:
        self.graph_file, self.file, self.names = graph_file, file, problem.names
        self.kept = False
        self.refusal: str | None = None  # another try would end the same way
        self.failure: str | None = None
        with self._noting_errors():
            self.snapshots = None if case.model.own else Snapshots(problem, case)
            if case.ranks > 1 and problem.features is None:
                raise Unsupported(
                    "with identity features no rank holds the whole model; save it from a run in "
                    "one process"
                )
            if rank:
                raise Unsupported("the first rank saves the model")

    def keep(self, engine: Engine) -> None:
        """The best weights so far go to the disk, so that no copy counts as the case's memory."""
        self.kept, self.failure = True, None
        if not self.refusal:
            with self._noting_errors():
                self._write(self._arrays(engine))

    def finish(self, engine: Engine) -> None:
        """Make the file of the weights that were kept last, or else of the present ones."""
        if self.refusal or self.failure:
            return
        with self._noting_errors():
            arrays = self._read() if self.kept else self._arrays(engine)
            if self.snapshots:
                self.snapshots.model_of(arrays, load_encoding(self.graph_file)).save(self.file)
            else:
                self._write(arrays)

    def _arrays(self, engine: Engine) -> dict[str, np.ndarray]:
        if self.snapshots:
            return self.snapshots.arrays(engine)
        return dict(zip(self.names, engine.weights(), strict=True))

    def _write(self, arrays: dict[str, Any]) -> None:
        with self.file.open("wb") as stream:
            np.savez(stream, **arrays)

    def _read(self) -> dict[str, np.ndarray]:
        with np.load(self.file) as arrays:
            return dict(arrays)

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Unsupported as error:
            self.refusal = str(error)
        except (OSError, MemoryError) as error:
            self.failure = one_line(error)
