"""Descriptors in four bits a dimension, and their dot product."""

from functools import reduce
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from objrec_gpu.core.features import Array
from objrec_gpu.methods.keypoints.description import DIMENSIONS
from objrec_gpu.ops.jit import compiled

_STEP = 0.048  # between the 16 values that a dimension can take
_BYTES, _LANES = DIMENSIONS // 2, 16


def encode(descriptors: Tensor) -> Tensor:
    low, high = (descriptors / _STEP + 8).floor().clamp(0, 15).byte().chunk(2, -1)
    return low | high << 4


def decode(codes: Array) -> Array:
    """(n, D) float32, in half steps: the odd numbers from -15 to 15."""
    return np.asarray(np.hstack([codes & 15, codes >> 4]) * np.float32(2) - 15)


@compiled
def decode_row(codes: Array, row: int, decoded: Array) -> None:
    """The same in compiled code, for one row, into (1, D) int16."""
    for k in range(_BYTES):
        decoded[0, k], decoded[0, _BYTES + k] = 2 * (codes[row, k] & 15) - 15, 2 * (codes[row, k] >> 4) - 15


@intrinsic
def dot(_: Any, decoded: Any, row: Any, other: Any, other_row: Any) -> Any:
    """In compiled code, the dot product of two rows of C-contiguous int16 descriptors. It fits into 16 bits.

    It is spelled out in LLVM's portable vectors, because numba leaves so short a loop scalar, at ten times the cost.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        part = ir.VectorType(ir.IntType(16), _LANES)

        def parts(number: int) -> list[Any]:
            data = context.make_array(signature.args[number])(context, builder, values[number]).data
            start = builder.gep(data, [builder.mul(values[number + 1], ir.IntType(64)(DIMENSIONS))])
            start = builder.bitcast(start, part.as_pointer())
            return [builder.load(builder.gep(start, [ir.IntType(64)(k)]), align=2) for k in range(DIMENSIONS // _LANES)]

        total = reduce(builder.add, map(builder.mul, parts(0), parts(2)))
        kind = ir.FunctionType(part.element, [part])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.add.v{_LANES}i16"), [total]
        )

    return numba.int16(decoded, numba.int64, other, numba.int64), generate
