"""An engine for checking jobs: it says where it runs, and stays while a file `hold` exists."""

import json
import os
import time
from pathlib import Path

from gcnbench.engines.scipy_manual import ScipyEngine
from gcnbench.training.problem import Problem


class TenantEngine(ScipyEngine):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        if problem.checking:
            return
        job = os.environ.get("SLURM_JOB_ID") or os.environ.get("SUBMITIT_LOCAL_JOB_ID")
        facts = {"pid": os.getpid(), "job": job, "cpus": sorted(os.sched_getaffinity(0))}
        with open("tenants.jsonl", "a") as file:
            print(json.dumps(facts), file=file)
        while Path("hold").exists():
            time.sleep(0.05)
