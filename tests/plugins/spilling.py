"""An engine that says that it used the disk, and notes what it was allowed."""

import numpy as np

from gcnbench.engines.scipy_manual import ScipyEngine


class SpillingEngine(ScipyEngine):
    def __init__(self, problem, space, share):
        super().__init__(problem)
        self.computed_share = np.float32(share)
        self.peak_disk_bytes = np.int64(space if problem.disk_limit else 0)
        self.disk_bytes_per_epoch = 3 * self.peak_disk_bytes
        if problem.disk_limit:
            (problem.disk_folder / f"{problem.checking}-{problem.disk_limit}").touch()
