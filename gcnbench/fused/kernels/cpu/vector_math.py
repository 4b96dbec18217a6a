"""exp and log for vectors, to float32 accuracy. LLVM's own work one lane at a time."""

import math
from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from gcnbench.fused.kernels.cpu.compiling import inlined
from gcnbench.fused.kernels.cpu.vector import maximum
from gcnbench.fused.kernels.cpu.vector_type import INT32, call_llvm, lanewise

MANTISSA_BITS, EXPONENT_BIAS = 23, 127
SQRT_HALF_BITS = 0x3F3504F3
# ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
LN2_HIGH = 355 / 512
LN2_LOW = math.log(2) - LN2_HIGH
LOG2_E = 1 / math.log(2)
# Here k is -127, whose power of two comes out as 0. Any larger floor would leave a saturated
# softmax a gradient, which large inputs multiply up.
SMALLEST_EXPONENT = -88.0


def _integers(vector: Any) -> Any:
    return ir.VectorType(INT32, vector.type.count)


@intrinsic
def _nearest(_: Any, a: Any) -> Any:
    return lanewise(lambda builder, x: call_llvm(builder, "rint", x), a)


@intrinsic
def _power_of_two(_: Any, exponent: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        ints = _integers(x)
        biased = builder.add(builder.fptosi(x, ints), ints(EXPONENT_BIAS))
        return builder.bitcast(builder.shl(biased, ints(MANTISSA_BITS)), x.type)

    return lanewise(emit, exponent)


@intrinsic
def _nearest_log2(_: Any, a: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        ints = _integers(x)
        shifted = builder.sub(builder.bitcast(x, ints), ints(SQRT_HALF_BITS))
        return builder.sitofp(builder.ashr(shifted, ints(MANTISSA_BITS)), x.type)

    return lanewise(emit, a)


@inlined
def _exp_parts(x: Any) -> Any:
    """For x <= 0, exp(x) = 2^k (1 + s), where s is the Taylor series of what is left."""
    x = maximum(x, SMALLEST_EXPONENT)
    k = _nearest(x * LOG2_E)
    r = x - k * LN2_HIGH - k * LN2_LOW
    tail = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))
    return _power_of_two(k), r * (1 + r * (1 / 2 + r * (1 / 6 + r * tail)))


@inlined
def exp(x: Any) -> Any:
    power, series = _exp_parts(x)
    return (1 + series) * power


@inlined
def expm1(x: Any) -> Any:
    power, series = _exp_parts(x)
    return series * power + (power - 1)


@inlined
def log(x: Any) -> Any:
    """For x >= 1: k ln 2 plus the series of 2 atanh((m - 1) / (m + 1)), with x = 2^k m."""
    k = _nearest_log2(x)
    m = x * _power_of_two(0 - k)
    t = (m - 1) / (m + 1)
    u = t * t
    series = t * (2 + u * (2 / 3 + u * (2 / 5 + u * (2 / 7 + u * (2 / 9)))))
    return k * LN2_HIGH + (k * LN2_LOW + series)
