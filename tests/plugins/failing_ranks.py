"""Ranks that need no torch. Rank 0 loses rank 1, which then runs out of memory. Others hang."""

import time
from pathlib import Path

from gcnbench.harness.process.outcome import ExchangeFailed
from gcnbench.harness.worker.jobs import job


def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.01)


@job
def train(request, report):
    report(phase="train", peak_cpu_bytes=1)
    print(f"here is rank {request['rank']}", flush=True)
    Path(f"started-{request['rank']}").touch()
    for rank in range(request["ranks"]):
        wait_for(f"started-{rank}")
    if request["rank"] == 0:
        raise ExchangeFailed("Connection reset")
    time.sleep(0.2 if request["rank"] == 1 else 600)
    raise MemoryError("no room")
