"""What the networks for `mode=inference` share. Each is a list of calls, made once."""

import numpy as np

from gcnbench.fused.kernels.cpu.rows import PLAIN
from gcnbench.fused.kernels.cpu.sparse import Sparse
from gcnbench.fused.workspace import Call, Run, Workspace, run


class ForwardPass:
    blas_package = "scipy"

    def __init__(
        self, space: Workspace, calls: list[Call], logits: np.ndarray, spare: np.ndarray
    ) -> None:
        """`calls` leave `logits` in the workspace's order. Other engines give them in the
        problem's, so each pass pays for moving them, into `spare`."""
        places = np.empty(space.nodes, np.int32)
        places[space.order] = np.arange(space.nodes, dtype=np.int32)
        permutation = Sparse(np.arange(space.nodes + 1, dtype=np.int64), places, None, False)
        self.restore = space.propagate(logits, spare, PLAIN, permutation)
        self.calls, self.out = [*calls, self.restore], spare

    def infer(self, run: Run = run) -> np.ndarray:
        run(self.calls)
        return self.out

    def logits(self) -> np.ndarray:
        return self.infer().copy()
