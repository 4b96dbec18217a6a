"""Give each job on a node cores of its own, whether or not a scheduler binds jobs to cores."""

import errno
import os
import random
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import zip_longest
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
    """Wait until that many cores are free, and pin this process and its children to one CPU of
    each. Hyperthreads are added only if there are not that many cores."""
    if not CAN_PIN:
        yield []
        return
    cores = physical_cores()
    needed = min(count, len(cores))
    while True:
        with ExitStack() as claims:
            held: list[list[int]] = []
            for name, siblings in cores.items():
                if len(held) < needed and _claim(name, claims):
                    held.append(siblings)
            if len(held) == needed:
                in_turn = [cpu for each in zip_longest(*held) for cpu in each if cpu is not None]
                cpus = sorted(in_turn[:count])
                os.sched_setaffinity(0, cpus)
                yield cpus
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
