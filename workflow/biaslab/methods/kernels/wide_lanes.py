"""32 float32 numbers as one value in a numba kernel, so that a row of a layer stays in registers.

numba vectorises only long loops. LLVM splits this vector to suit any processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from biaslab.methods.kernels.lanes import intrinsic

LANES = 32

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ZEROS = ir.Constant(_VECTOR, None)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("wide_lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, kind: Any, matrix: Any, row: Any, column: Any) -> Any:
    array = context.make_array(kind)(context, builder, matrix)
    offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    return builder.bitcast(builder.gep(array.data, [offset]), _VECTOR.as_pointer())


def _suits(matrix: Any) -> bool:
    return (matrix.dtype, matrix.ndim, matrix.layout) == (types.float32, 2, "C")


@intrinsic
def load(_typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES], unchecked."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, matrix, *arguments), align=4)

    return (_LANES(matrix, types.intp, types.intp), generate) if _suits(matrix) else None


@intrinsic
def store(_typing: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, matrix, *arguments[:3]), align=4)

    signature = types.void(matrix, types.intp, types.intp, _LANES)
    return (signature, generate) if _suits(matrix) else None


@intrinsic
def zeros(_typing: Any) -> Any:
    return _LANES(), lambda *_: _ZEROS


@intrinsic
def add_scaled(_typing: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """total + factor · lanes."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_ZEROS, arguments[1], ir.IntType(32)(0))
        repeated = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        product = builder.fmul(repeated, arguments[2], flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return _LANES(_LANES, types.float32, _LANES), generate


@intrinsic
def gated(_typing: Any, lanes: Any, gate: Any) -> Any:
    """Zero where the gate is at most zero. A NaN passes, as in torch's ReLU."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.select(
            builder.fcmp_ordered("<=", arguments[1], _ZEROS), _ZEROS, arguments[0]
        )

    return _LANES(_LANES, _LANES), generate
