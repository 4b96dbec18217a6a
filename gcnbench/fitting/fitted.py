"""What `fit` returns."""

from dataclasses import dataclass, field

import numpy as np

from gcnbench.base.errors import UsageError
from gcnbench.fitting.trained import TrainedModel
from gcnbench.graphs.dataset import Dataset, ids_of


@dataclass(eq=False, repr=False, kw_only=True)
class FittedModel(TrainedModel):
    """A trained model that remembers its training. Without `data`, its methods use that graph."""

    dataset: Dataset
    losses: list[float]
    validation_accuracies: list[float] = field(default_factory=list)
    epoch: int  # the one that the weights are from, counted from 1
    test_accuracy: float | None
    test_roc_auc: float | None = None
    majority_accuracy: float | None = None
    interrupted: bool
    implementation: str

    @property
    def node_ids(self) -> np.ndarray:
        """The node of each row."""
        return ids_of(self.dataset)

    @property
    def notes(self) -> list[str]:
        """What was merged, dropped, ignored or drawn."""
        return self.dataset.notes

    def _own_data(self, keyword: str | None) -> Dataset:
        if keyword:
            raise UsageError(f"{keyword}: give the graph too, as data")
        return self.dataset
