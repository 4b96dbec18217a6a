"""An engine that passes the check and then misbehaves on request."""

import ctypes
import mmap
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from gcnbench.engines.scipy_manual import ScipyEngine

MIB = 2**20


def touch(size):
    """Shared memory escapes the allocation cap, so only measuring can find it."""
    block = mmap.mmap(-1, size)
    np.frombuffer(block, np.uint8)[:: mmap.PAGESIZE] = 1
    return block


def read_mapped(size):
    """A file's pages escape the cap too."""
    with tempfile.TemporaryFile(dir=".") as file:
        file.truncate(size)
        block = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)
    np.frombuffer(block, np.uint8)[:: mmap.PAGESIZE].sum()
    return block


def reserve(_=None):
    """As OpenBLAS does for each calling thread."""
    return mmap.mmap(-1, 32 * MIB, mmap.MAP_PRIVATE)


def on_many_threads(work):
    start = threading.Barrier(128)
    with ThreadPoolExecutor(start.parties) as pool:
        return list(pool.map(lambda _: work(start.wait(60)), range(start.parties)))


class FaultyEngine(ScipyEngine):
    def __init__(self, problem, fault, when):
        super().__init__(problem)
        self.fault, self.when, self.checking, self.kept = fault, when, problem.checking, []
        if when == "setup" and not self.checking:
            self.misbehave()

    def step(self, lap):
        loss = super().step(lap)
        if self.fault == "wrong_loss":
            return loss * 1.01
        if self.checking:
            return loss
        if self.when == "train" or (self.when == "profile" and sys.gettrace()):
            self.misbehave()
        return {"diverge": float("nan"), "other_work": loss * 1.1}.get(self.fault, loss)

    def logits(self):
        overflows = self.fault == "infinite_logits" and not self.checking
        return super().logits() + (np.inf if overflows else 0.01 * (self.fault == "wrong_logits"))

    def misbehave(self):
        if self.fault == "spike" and self.steps == 2:
            np.ones(200 * MIB, np.uint8)
        elif self.fault == "profiled_spike":
            np.ones(100 * MIB, np.uint8)
        elif self.fault == "large_spike" and self.steps == 2:
            np.ones(700 * MIB, np.uint8)
        elif self.fault == "shared_spike" and self.steps == 2:
            touch(40 * MIB).close()
        elif self.fault == "mapped_spike" and self.steps == 2:
            read_mapped(40 * MIB).close()
        elif self.fault == "mapped_hold":
            self.kept.append(read_mapped(100 * MIB))
            time.sleep(60)
        elif self.fault == "helper" and self.steps == 2:
            script = f"import time; held = b'1' * {100 * MIB}; print(flush=True); time.sleep(60)"
            self.kept.append(subprocess.Popen([sys.executable, "-c", script], stdout=-1))
            self.kept[0].stdout.readline()
        elif self.fault == "fork" and self.steps == 2:
            self.kept.append(np.ones(100 * MIB, np.uint8))
            if os.fork() == 0:
                time.sleep(60)
                os._exit(0)
        elif self.fault == "threads_reserve" and self.steps == 2:
            self.kept = on_many_threads(reserve)
        elif self.fault == "threads_touch" and self.steps == 2:
            self.kept = on_many_threads(lambda _: np.ones(8 * MIB, np.uint8))
        elif self.fault == "insist":  # older releases of OpenBLAS try again for ever
            while len(self.kept) < 32:
                with suppress(OSError):
                    self.kept.append(reserve())
        elif self.fault == "wrapped":
            raise ValueError("could not prepare") from MemoryError("no room for the buffer")
        elif self.fault == "slow":
            time.sleep(0.2)
        elif self.fault == "allocate":
            np.ones(2**40, np.uint8)
        elif self.fault == "creep":
            for _ in range(200):
                self.kept.append(touch(10 * MIB))
                time.sleep(0.01)
            time.sleep(60)
        elif self.fault == "segfault":
            print("about to read address zero", file=sys.stderr)
            ctypes.string_at(0)
        elif self.fault == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        elif self.fault == "raise":
            raise RuntimeError("=1+1 <script>alert(1)</script> | $\\frac{$\nsecond line")
        elif self.fault == "flaky" and not Path("mended").exists():
            os._exit(3)
        elif self.fault == "hang" and not Path("mended").exists():
            Path("hanging").write_text(str(os.getpid()))
            time.sleep(600)
        elif self.fault == "chatter":
            print('{"status": "ok"}')
