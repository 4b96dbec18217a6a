"""An engine for checking jobs: it says where it runs, and stays while a file `hold` exists."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from gcnbench.engines.protocol import Problem
from gcnbench.engines.scipy_manual import ScipyEngine

# It lifts the worker's cap on allocations, which it would inherit.
HOG = """
import resource, time
hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
resource.setrlimit(resource.RLIMIT_DATA, (hard, hard))
block = b"x" * {size}
time.sleep(60)
"""


class TenantEngine(ScipyEngine):
    def __init__(self, problem: Problem, hog_bytes: int) -> None:
        super().__init__(problem)
        if problem.checking:
            return
        job = os.environ.get("SLURM_JOB_ID") or os.environ.get("SUBMITIT_LOCAL_JOB_ID")
        facts = {"pid": os.getpid(), "job": job, "cpus": sorted(os.sched_getaffinity(0))}
        with open("tenants.jsonl", "a") as file:
            print(json.dumps(facts), file=file)
        if hog_bytes:  # in another process, which the harness does not measure and Slurm does
            subprocess.run([sys.executable, "-c", HOG.format(size=hog_bytes)], check=True)
        while Path("hold").exists():
            time.sleep(0.05)
