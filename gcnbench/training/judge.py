"""Accuracy on held-out nodes, and when to stop. None of it counts as epoch time."""

import math
import statistics
from collections import deque

import numpy as np

from gcnbench.case import TrainSpec
from gcnbench.graphs.dataset import TEST, VALIDATION
from gcnbench.training.protocol import Engine, Problem
from gcnbench.training.series import Series


class _Nodes:
    def __init__(self, problem: Problem, part: int) -> None:
        split = np.empty(0) if problem.split is None else problem.split
        self.nodes = np.flatnonzero(split == part)
        self.labels = problem.labels[self.nodes]

    def accuracy(self, logits: np.ndarray) -> float | None:
        if not len(self.nodes):
            return None
        return float(np.mean(logits[self.nodes].argmax(axis=1) == self.labels))

    def loss(self, logits: np.ndarray) -> float:
        scores = logits[self.nodes].astype(np.float64)
        scores -= scores.max(axis=1, keepdims=True)
        picked = scores[np.arange(len(scores)), self.labels]
        return float(np.mean(np.log(np.exp(scores).sum(axis=1)) - picked))


class Judge:
    """Make it before the engine, which may overwrite the problem's arrays."""

    def __init__(self, problem: Problem, train: TrainSpec) -> None:
        self.validation, self.test = _Nodes(problem, VALIDATION), _Nodes(problem, TEST)
        self.train, self.decays = train, problem.decays()
        self.validates = bool(train.validate or train.stop) and len(self.validation.nodes) > 0
        self.losses: deque[float] = deque(maxlen=train.patience)
        self.accuracies = Series()
        self._best_epoch, self._best_loss = 0, math.inf
        self._best_test: float | None = None

    def notice(self) -> str | None:
        if self.validates or not (self.train.stop or self.train.validate):
            return None
        key = f"train.stop={self.train.stop}" if self.train.stop else "train.validate=true"
        return (
            f"{key} has no effect, since the graph has no labelled nodes to validate on; "
            "use a data set with labels and a validation split"
        )

    def should_stop(self, engine: Engine) -> bool:
        """Call it after each epoch."""
        if not self.validates:
            return False
        logits, patience = engine.logits(), self.train.patience
        loss = self.validation.loss(logits)
        self.accuracies.append(self.validation.accuracy(logits) or 0.0)
        self.accuracies.spill()
        if self.train.stop == "window":
            # As in Kipf and Welling's code, whose validation loss includes the L2 term.
            terms = zip(self.decays, engine.weights(), strict=True)
            loss += sum(decay / 2 * float(np.square(w).sum()) for decay, w in terms if decay)
            earlier = list(self.losses)
            self.losses.append(loss)
            return len(self.accuracies) > patience + 1 and loss > statistics.fmean(earlier)
        if self.train.stop == "patience" and loss < self._best_loss:
            self._best_epoch, self._best_loss = len(self.accuracies), loss
            self._best_test = self.test.accuracy(logits)
        return bool(self.train.stop) and len(self.accuracies) - self._best_epoch >= patience

    def test_accuracy(self, engine: Engine) -> float | None:
        """Of the last epoch or, with `stop=patience`, of the best on the validation nodes."""
        if self._best_test is not None or not len(self.test.nodes):
            return self._best_test
        return self.test.accuracy(engine.logits())
