"""Run the engine with launches that only compile, for a device that need not be there.

`python -m tests.gpu.compile_only 90` prints, as JSON, what became of each kernel. Triton sees the
engine's own arguments, so it specialises the kernels just as it would on that device.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import triton
from triton.backends.compiler import GPUTarget

from gcnbench.engines.fused_cuda import TritonTwoLayer
from gcnbench.fused.kernels.gpu.product import sparse_product
from gcnbench.training.engine import no_lap
from tests.gpu.problems import ODD, problem, skewed_graph

CUOBJDUMP = Path(triton.__file__).parent / "backends/nvidia/bin/cuobjdump"


class AbsentDevice:
    def __init__(self, architecture):
        self.get_current_target = lambda: GPUTarget("cuda", architecture, 32)
        self.get_current_device = lambda: 0
        self.get_current_stream = lambda device: 0


def describe(kernel):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(kernel.asm["cubin"])
        usage = subprocess.check_output([CUOBJDUMP, "-res-usage", file.name], text=True)
    registers, stack = re.search(r"REG:(\d+) STACK:(\d+)", usage).groups()
    ptx = kernel.asm["ptx"]
    return {
        "name": kernel.name,
        "target": re.search(r"\.target (sm_\d+)", ptx)[1],
        "registers": int(registers),
        "spilled_bytes": int(stack),
        "atomics": len(re.findall(r"\b(?:atom|red)\.", ptx)),
    }


def compile_all(architecture):
    triton.runtime.driver.set_active(AbsentDevice(architecture))
    kernels, run = [], triton.JITFunction.run

    def compile_only(self, *arguments, **options):
        kernels.append(run(self, *arguments, **{**options, "warmup": True}))

    triton.JITFunction.run = compile_only
    TritonTwoLayer(problem("cpu", on=skewed_graph())).epoch(no_lap)
    if architecture == 90:  # the branches for weights and odd widths; once is enough
        TritonTwoLayer(problem("cpu", **ODD)).epoch(no_lap)
    matrix = torch.from_numpy(skewed_graph().normalised().toarray()).to_sparse_csr()
    sparse_product(matrix, torch.ones(len(matrix), 256))
    return list({id(kernel): kernel for kernel in kernels}.values())


if __name__ == "__main__":
    print(json.dumps([describe(kernel) for kernel in compile_all(int(sys.argv[1]))]))
