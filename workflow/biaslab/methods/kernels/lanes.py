"""Four float64 numbers that a kernel treats as one, in a SIMD register.

The kernels' loops are too short for the compiler to vectorise them well by itself. Lanes take
+, − and × with each other and with numbers, and sqrt, sinh and tanh from `math`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 4
# Callers leave out an intrinsic's first argument, which numba's annotations do not say.
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_PLACES = [ir.IntType(32)(lane) for lane in range(LANES)]


class Lanes(types.Type):
    """Their type in numba."""


_LANES = Lanes("lanes")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def padded(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, with zeros that make its last axis whole lanes."""
    *leading, length = array.shape
    shape = (*leading, length + -length % LANES)
    room = np.zeros(math.prod(shape) + 8)
    copy = room[-room.ctypes.data % 64 // 8 :][: math.prod(shape)].reshape(shape)
    copy[..., :length] = array
    return copy


@intrinsic
def shaped(_: Any, array: Any, shape: Any) -> Any:
    """Restate a contiguous argument's own shape, so that constants in it simplify addresses."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        view = context.make_array(array)(context, builder, args[0])
        view.shape, view.meminfo = args[1], view.meminfo.type(None)  # The caller keeps it alive.
        return view._getvalue()

    return array(array, types.UniTuple(types.intp, array.ndim)), build


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """array[index] and the next three along the last axis. Nothing checks the bounds."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8, typ=_VECTOR)

    return _LANES(array, index), build


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.none(array, index, _LANES), build


@intrinsic
def repeated(_: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _joined(builder, [args[0]] * LANES)

    return _LANES(types.float64), build


@intrinsic
def total(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, c, d = (builder.extract_element(args[0], place) for place in _PLACES)
        return builder.fadd(builder.fadd(a, c), builder.fadd(b, d))

    return types.float64(_LANES), build


@intrinsic
def is_positive(_: Any, value: Any) -> Any:
    """1 where it is, and 0 elsewhere."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(
            builder.fcmp_ordered(">", args[0], _VECTOR(0.0)), _VECTOR(1.0), _VECTOR(0.0)
        )

    return _LANES(_LANES), build


@intrinsic
def smaller(_: Any, first: Any, second: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # A select would become a masked store, which is slow on some processors.
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 2)
        minimum = cgutils.get_or_insert_function(builder.module, kind, "llvm.minnum.v4f64")
        return builder.call(minimum, args)

    return _LANES(_LANES, _LANES), build


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, index_kinds = signature.args[:2]
    array = context.make_array(kind)(context, builder, args[0])
    index = [
        context.cast(builder, value, own, types.intp)
        for value, own in zip(cgutils.unpack_tuple(builder, args[1]), index_kinds, strict=True)
    ]
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(first, _VECTOR.as_pointer())


def _joined(builder: Any, numbers: list[Any]) -> Any:
    vector = _VECTOR(ir.Undefined)
    for number, place in zip(numbers, _PLACES, strict=True):
        vector = builder.insert_element(vector, number, place)
    return vector


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    type_callable(function)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [
            value
            if kind == _LANES
            else _joined(builder, [context.cast(builder, value, kind, types.float64)] * LANES)
            for value, kind in zip(args, signature.args, strict=True)
        ]
        return getattr(builder, instruction)(*operands)

    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(function, *kinds)(build)


def _define_lane_by_lane(function: Callable[[float], float]) -> None:
    type_callable(function)(lambda _: lambda value: _LANES if value == _LANES else None)

    @lower_builtin(function, Lanes)
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = context.get_function(function, types.float64(types.float64))
        numbers = [builder.extract_element(args[0], place) for place in _PLACES]
        return _joined(builder, [scalar(builder, [number]) for number in numbers])


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_lane_by_lane(math.sqrt)
_define_lane_by_lane(math.sinh)
_define_lane_by_lane(math.tanh)
