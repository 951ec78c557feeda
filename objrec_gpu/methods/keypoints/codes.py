"""Descriptors in four bits a dimension, and their dot product."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from objrec_gpu.core.features import Array
from objrec_gpu.methods.keypoints.description import DIMENSIONS

_STEP = 0.048  # between the 16 values that a dimension can take
_BYTES = DIMENSIONS // 2


def encode(descriptors: Tensor) -> Tensor:
    low, high = (descriptors / _STEP + 8).floor().clamp(0, 15).byte().chunk(2, -1)
    return low | high << 4


def decode(codes: Array) -> Array:
    """(n, D) float32, in half steps: the odd numbers from -15 to 15."""
    return np.asarray(np.hstack([codes & 15, codes >> 4]) * np.float32(2) - 15)


@intrinsic
def dot(_: Any, codes: Any, row: Any, other_codes: Any, other_row: Any) -> Any:
    """In compiled code, the dot product of two decoded rows of C-contiguous arrays of codes.

    It is spelled out in LLVM's portable vectors, because numba leaves so short a loop scalar, at ten times the cost.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        packed, wide = (ir.VectorType(ir.IntType(bits), _BYTES) for bits in (8, 32))

        def halves(number: int) -> list[Any]:
            data = context.make_array(signature.args[number])(context, builder, values[number]).data
            start = builder.gep(data, [builder.mul(values[number + 1], ir.IntType(64)(_BYTES))])
            code = builder.load(builder.bitcast(start, packed.as_pointer()), align=1)
            doubled = builder.shl(code, packed([1] * _BYTES)), builder.lshr(code, packed([3] * _BYTES))
            centred = (
                builder.sub(builder.and_(half, packed([30] * _BYTES)), packed([15] * _BYTES)) for half in doubled
            )
            return [builder.sext(half, wide) for half in centred]

        total = builder.add(*map(builder.mul, halves(0), halves(2)))
        kind = ir.FunctionType(wide.element, [wide])
        add_up = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.add.v{_BYTES}i32")
        return builder.call(add_up, [total])

    return numba.int32(codes, numba.int64, other_codes, numba.int64), generate
