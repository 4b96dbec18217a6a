"""A kernel runs whatever state its cache is in, and is compiled once if anywhere can be written."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's folders")

SCRIPT = """
from numba import types
from gcnbench.fused.kernels.cpu.compiling import bind, callback, serial_kernel

@serial_kernel
def double(x):
    return 2 * x

def nothing(x):
    pass

assert bind(double, 21)() == 42
print(double.stats.cache_hits.total() + callback(nothing, types.int64).cache_hits)
"""
PRIVATE = Path("tmp", f"gcnbench-{os.getuid() if hasattr(os, 'getuid') else ''}")


@pytest.fixture(autouse=True)
def read_only_and_homeless(own_folder, monkeypatch):
    """Files stand where the folders would be, which stops root too."""
    Path("__pycache__").touch()
    Path("home").touch()
    Path("tmp").mkdir()
    for name in "XDG_CACHE_HOME", "NUMBA_CACHE_DIR":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(Path("home").resolve()))
    monkeypatch.setenv("TMPDIR", str(Path("tmp").resolve()))
    Path("doubling.py").write_text(SCRIPT)


def cache_hits(preexec_fn=None, **env):
    command = sys.executable, "doubling.py"
    return int(subprocess.check_output(command, env=os.environ | env, preexec_fn=preexec_fn))


def test_without_a_home_kernels_are_kept_among_temporary_files_and_mended_there():
    assert cache_hits() == 0
    assert PRIVATE.stat().st_mode & 0o777 == 0o700
    for pattern in "*double*.nbi", "*nothing*.nbc":
        (file,) = PRIVATE.rglob(pattern)
        file.write_bytes(file.read_bytes()[:40])
    assert [cache_hits(), cache_hits()] == [0, 2]


def test_a_temporary_folder_that_others_can_write_is_not_used():
    PRIVATE.mkdir()
    PRIVATE.chmod(0o777)
    assert cache_hits() == 0
    assert not list(PRIVATE.iterdir())


def test_a_full_disk_is_no_failure():
    import resource

    assert cache_hits(lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))) == 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 CPU")
def test_two_cpus_write_no_file_in_common():
    """So it does not matter if both write at once."""

    def files(folder, **cpu):
        cache_hits(NUMBA_CACHE_DIR=folder, **cpu)
        return {file.name for file in Path(folder).rglob("*.nb?")}

    ours, theirs = files("ours"), files("theirs", NUMBA_CPU_NAME="nehalem", NUMBA_CPU_FEATURES="")
    assert len(ours) == len(theirs) == 4 and not ours & theirs
