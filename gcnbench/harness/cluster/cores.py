"""Give each job on a node cores of its own, whether or not a scheduler binds jobs to cores."""

import errno
import os
import random
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

CAN_PIN = hasattr(os, "sched_setaffinity")
TOPOLOGY = Path("/sys/devices/system/cpu")


def physical_cores() -> dict[str, list[int]]:
    """The CPUs that this process may use. Hyperthreads of one core go to one job."""
    cores: dict[str, list[int]] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        try:
            name = (TOPOLOGY / f"cpu{cpu}/topology/thread_siblings_list").read_text().strip()
        except OSError:
            name = str(cpu)
        cores.setdefault(name, []).append(cpu)
    return cores


@contextmanager
def own_cores(count: int) -> Iterator[list[int]]:
    """Wait until that many CPUs are free, and pin this process and its children to them."""
    if not CAN_PIN:
        yield []
        return
    cores = physical_cores()
    count = min(count, sum(map(len, cores.values())))
    while True:
        with ExitStack() as claims:
            cpus: list[int] = []
            for name, siblings in cores.items():
                if len(cpus) < count and _claim(name, claims):
                    cpus += siblings
            if len(cpus) >= count:
                os.sched_setaffinity(0, cpus[:count])
                yield cpus[:count]
                return
        # All or none, and at uneven times, so that two jobs cannot hold each other up.
        time.sleep(random.uniform(0.1, 0.5))


def _claim(core: str, claims: ExitStack) -> bool:
    """A name in Linux's abstract socket space is a lock that holds across users, needs no
    folder on the node, and ends with its process. Nothing listens on it."""
    lock = claims.enter_context(socket.socket(socket.AF_UNIX))
    try:
        lock.bind(f"\0gcnbench-core-{core}")
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    return True
