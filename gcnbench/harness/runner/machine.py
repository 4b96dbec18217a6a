"""The hardware and software that results are measured on."""

import ctypes
import functools
import platform
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from gcnbench.base.resources import total_memory, usable_cores
from gcnbench.harness.process.supervise import Job, supervise
from gcnbench.harness.source import source_hash
from gcnbench.results.record import code_of
from gcnbench.version import __version__

PROBE_SECONDS = 120


def describe_machine() -> dict[str, Any]:
    """A case adds the GPU that it used and the libraries that it loaded."""
    return {
        "cpu": _cpu_name(),
        "cores": usable_cores(),
        "memory_bytes": total_memory(),
        "gpu": None,
        "system": f"{platform.system()} {platform.machine()}",
        **describe_code(),
        "commit": _commit(),
    }


def describe_code() -> dict[str, str]:
    return {"gcnbench": __version__, "source": source_hash()}


def present_code() -> str:
    """The `code` of a row that is measured now."""
    return code_of(describe_code())


@functools.cache
def gpu_count(python: str | None = None) -> int:
    """The CUDA devices that torch sees under that interpreter."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0  # no driver, so no need to wait for torch to load
    job = Job("gcnbench.harness.worker.jobs:count_gpus", {}, PROBE_SECONDS, python=python)
    return supervise(job).measurements.get("gpus", 0)


def free_gpu_memory(device: str, python: str | None) -> int:
    target = "gcnbench.harness.worker.jobs:free_gpu_memory"
    job = Job(target, {"device": device}, PROBE_SECONDS, python=python)
    return supervise(job).measurements.get("free", 0)


def _cpu_name() -> str:
    with suppress(OSError):
        info = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M))
        if name := info.get("model name"):
            # Virtual machines often hide the model number.
            vague = not re.search(r"\d", name) and "cpu family" in info
            return f"{name} (family {info['cpu family']}, model {info['model']})" if vague else name
    brand = _output("sysctl", "-n", "machdep.cpu.brand_string") if sys.platform == "darwin" else ""
    return brand or platform.processor() or platform.machine()


def _commit() -> str | None:
    checkout = Path(__file__).resolve().parents[3]
    if not ((checkout / ".git").exists() and (checkout / "conf").is_dir()):
        return None
    git = "git", "-C", str(checkout)
    commit = _output(*git, "rev-parse", "--short=12", "HEAD")
    changed = _output(*git, "status", "--porcelain", "--", "gcnbench", "conf")
    return commit + ("-dirty" if changed else "") if commit else None


def _output(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return ""
