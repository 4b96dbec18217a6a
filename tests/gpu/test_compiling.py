"""Every kernel compiles for the A100 and the H100, with no device."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def launched_kernels():
    """Those that are bound somewhere in the source."""
    folders = ROOT / "gcnbench/fused/kernels/gpu", ROOT / "gcnbench/fused/cuda"
    source = "".join(file.read_text() for folder in folders for file in folder.glob("*.py"))
    kernels = re.findall(r"^@(?:triton\.jit|graph_kernel).*\ndef (\w+)", source, re.M)
    return {name for name in kernels if source.count(f" {name}(") == 1}  # never called


@pytest.mark.slow
@pytest.mark.parametrize("architecture", [80, 90])
def test_every_kernel_compiles_without_spills_or_atomics(architecture, tmp_path):
    env = {**os.environ, "TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = sys.executable, "-m", "tests.gpu.compile_only", str(architecture)
    kernels = json.loads(subprocess.check_output(command, cwd=ROOT, env=env))
    assert {kernel["name"] for kernel in kernels} == launched_kernels()
    assert {kernel["target"] for kernel in kernels} == {f"sm_{architecture}"}
    assert [kernel for kernel in kernels if kernel["spilled_bytes"] or kernel["atomics"]] == []
