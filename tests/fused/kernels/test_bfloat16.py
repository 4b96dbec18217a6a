import os
import platform
import subprocess
import sys

import numpy as np
import pytest
import torch

from gcnbench.fused.kernels.cpu.bfloat16 import from_float32
from gcnbench.fused.kernels.cpu.steps import amx
from gcnbench.fused.kernels.cpu.steps.tiles import per_node
from gcnbench.fused.tiled.operands import OnAmx, Paired
from gcnbench.fused.tiled.parameters import Weight
from gcnbench.fused.tiled.program import Pool, Program, schedule_of


def test_rounding_is_torchs_in_numpy_and_in_the_kernels():
    rng = np.random.default_rng(0)
    x = (rng.standard_normal((200, 16)) * 10.0 ** rng.integers(-20, 20, (200, 1))).astype("f4")
    x[0] = 1 + np.arange(16) / 256  # every other one is a tie
    wanted = torch.from_numpy(x).bfloat16().view(torch.int16).numpy().view(np.uint16)
    program, stored = Program(schedule_of(np.arange(201), 1), np.uint16), np.empty_like(wanted)
    program.copy(per_node(x), per_node(stored))
    program.run()
    np.testing.assert_array_equal(from_float32(x), wanted)
    np.testing.assert_array_equal(stored, wanted)


def full_of_nan(*shape, dtype):
    """Memory that no step has written must not reach a sum."""
    return np.full(shape, -1, f"i{np.dtype(dtype).itemsize}").view(dtype)


@pytest.mark.parametrize("operand", [Paired, OnAmx])
@pytest.mark.parametrize("seed", range(12))
def test_the_three_products_are_exact_on_small_integers(operand, seed):
    if operand is OnAmx and not amx.is_usable():
        pytest.skip("this CPU has no AMX")
    rng = np.random.default_rng(seed)
    nodes, (inputs, outputs) = int(rng.integers(1, 400)), 16 * rng.integers(1, 7, 2)
    shapes = (nodes, inputs), (inputs, outputs), (nodes, outputs)
    h, w, g = (rng.integers(-9, 10, shape).astype("f4") for shape in shapes)
    program = Program(schedule_of(np.arange(nodes + 1), 2), np.uint16, pool=Pool(full_of_nan))
    weight, gradient = Weight(w, 2), program.copy(per_node(g), program.tile(outputs))
    tile = operand(program, per_node(h))
    forward, back = program.tile(outputs), program.tile(inputs)
    for add in False, True:
        tile.multiply(weight, forward, add)
    tile.add_gradient(weight, gradient)
    tile.pass_back(weight, gradient, back, False)
    found = np.empty_like(g), np.empty_like(h)
    for result, out in zip((forward, back), found, strict=True):
        program.copy(result, per_node(out))
    program.run()
    np.testing.assert_array_equal(found[0], 2 * h @ w)
    np.testing.assert_array_equal(found[1], g @ w.T)
    np.testing.assert_array_equal(weight.total_gradient(), h.T @ g)


ASSEMBLY = """
import numpy as np
from gcnbench.fused.kernels.cpu.steps import pairs, passes
from gcnbench.fused.kernels.cpu.steps.tiles import shared
x = shared(np.zeros((32, 32), np.float32))
for step, arguments in (pairs.add_outer_pairs, (x, x, x)), (pairs.pair_rows, (x, x)):
    print(passes._compiled(step, passes._flattened(arguments, []))._library.get_asm_str())
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="LLVM has only this CPU's target")
def test_the_instructions_are_emitted_for_a_cpu_that_has_them(tmp_path):
    """Compiled and not run, so that any x86 CPU can tell."""
    features = "+avx2,+fma,+avx512f,+avx512bw,+avx512vl,+avx512bf16"
    target = {"NUMBA_CPU_NAME": "cooperlake", "NUMBA_CPU_FEATURES": features}
    env = os.environ | target | {"NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", ASSEMBLY], env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "vdpbf16ps" in run.stdout
    assert "vcvtneps2bf16" in run.stdout or "vcvtne2ps2bf16" in run.stdout
