"""Vectors of eight float32 or int32 lanes for compiled code.

The operations are LLVM's generic ones, which it lowers to AVX on x86 and to NEON on Arm. Writing the lanes
out fixes the order of every sum, so a pair of rows gets the same distance, bit for bit, in every kernel.
Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector = Any
"""A vector in annotations: it exists only inside compiled code."""

_intrinsic: Any = intrinsic  # callers leave out the first argument, which Numba's own hints do not say

LANES = 8
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_HALVES = ir.VectorType(ir.IntType(16), 2 * LANES)


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"{dtype}x{LANES}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, {types.float32: _FLOATS, types.int32: _INTS}[vector.dtype])


_floats, _ints = _Vector(types.float32), _Vector(types.int32)


def _element(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Point at ``array[start]``, the first two arguments."""
    return builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """`_element`, as a vector."""
    vector = context.get_value_type(_Vector(signature.args[0].dtype))
    return builder.bitcast(_element(context, builder, signature, args), vector.as_pointer())


@_intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Read the lanes that begin at the flat position `start` of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return (_Vector(array.dtype)(array, types.intp), emit) if array.layout == "C" else None


@_intrinsic
def load_bytes(_: Any, array: Any, start: Any) -> Any:
    """Read 32 int8 numbers at the flat position `start`, as four in each int32 lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _element(context, builder, signature, args)
        return builder.load(builder.bitcast(first, _INTS.as_pointer()), align=1)

    return (_ints(array, types.intp), emit) if (array.layout, array.dtype) == ("C", types.int8) else None


@_intrinsic
def item(_: Any, array: Any, position: Any) -> Any:
    """Read one number at a flat position of a contiguous array. Indexing would test its sign first."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_element(context, builder, signature, args))

    return (array.dtype(array, types.intp), emit) if array.layout == "C" else None


@_intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write the lanes at the flat position `start` of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return (types.void(array, types.intp, _Vector(array.dtype)), emit) if array.layout == "C" else None


@_intrinsic
def prefetch(_: Any, array: Any, start: Any) -> Any:
    """Ask for the cache line at the flat position `start`. Past the end of the array this is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_element(context, builder, signature, args), cgutils.voidptr_t)
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        read, keep_in_second_level, data = map(cgutils.int32_t, (0, 2, 1))
        builder.call(function, [address, read, keep_in_second_level, data])

    return types.void(array, types.intp), emit


@_intrinsic
def splat(_: Any, value: Any) -> Any:
    """Put one number in every lane: an int32 as it is, and any other as float32."""
    vector = _ints if value == types.int32 else _floats

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(context.get_value_type(vector)(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INTS(None))

    return vector(vector.dtype), emit


@_intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``, in one instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        prototype = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        function = cgutils.get_or_insert_function(builder.module, prototype, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(function, args)

    return _floats(_floats, _floats, _floats), emit


def _multiply_halves(builder: Any, a: Any, b: Any) -> Any:
    wide = ir.VectorType(ir.IntType(32), 2 * LANES)
    products = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
    even, odd = (_INTS(list(range(first, 2 * LANES, 2))) for first in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, lanes) for lanes in (even, odd)))


@_intrinsic
def dot_pairs(_: Any, a: Any, b: Any) -> Any:
    """Read each int32 lane as two int16 numbers, and give ``a₀b₀ + a₁b₁``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _multiply_halves(builder, *(builder.bitcast(value, _HALVES) for value in args))

    return _ints(_ints, _ints), emit


@_intrinsic
def dot_bytes(_: Any, even: Any, odd: Any, b: Any) -> Any:
    """256 times each lane's `dot_pairs` of `even` with the bytes 0 and 2 of `b`, and of `odd` with 1 and 3.

    A byte is left in the top of its int16, which takes half the steps of widening it.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        even, odd, b = (builder.bitcast(value, _HALVES) for value in args)
        low, high = builder.shl(b, _HALVES([8] * 2 * LANES)), builder.and_(b, _HALVES([-256] * 2 * LANES))
        return builder.add(_multiply_halves(builder, even, low), _multiply_halves(builder, odd, high))

    return _ints(_ints, _ints, _ints), emit


@_intrinsic
def square_gaps(_: Any, a: Any, b: Any) -> Any:
    """Read each int32 lane as two int16 numbers, and give ``(a₀ − b₀)² + (a₁ − b₁)²``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        gaps = builder.sub(*(builder.bitcast(value, _HALVES) for value in args))
        return _multiply_halves(builder, gaps, gaps)

    return _ints(_ints, _ints), emit


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    compare = builder.fcmp_ordered if a.type == _FLOATS else builder.icmp_signed
    return builder.select(compare("<", a, b), a, b)


def _plus(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b) if a.type == _FLOATS else builder.add(a, b)


def _minus(builder: Any, a: Any, b: Any) -> Any:
    return builder.fsub(a, b) if a.type == _FLOATS else builder.sub(a, b)


@_intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The lesser of each pair of lanes; where either is NaN, the lane of `b`."""
    return a(a, a), lambda context, builder, signature, args: _lesser(builder, *args)


@_intrinsic
def where_less(_: Any, a: Any, b: Any, this: Any, other: Any) -> Any:
    """The lanes of `this` where ``a < b``, and else those of `other`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args[:2]), *args[2:])

    return this(_floats, _floats, this, this), emit


@_intrinsic
def to_floats(_: Any, a: Any) -> Any:
    return _floats(_ints), lambda context, builder, signature, args: builder.sitofp(args[0], _FLOATS)


def _across_lanes(combine: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        for step in (4, 2, 1):
            partners = _INTS([lane ^ step for lane in range(LANES)])
            value = combine(builder, value, builder.shuffle_vector(value, value, partners))
        return builder.extract_element(value, ir.IntType(32)(0))

    @_intrinsic
    def operation(_: Any, a: Any) -> Any:
        return a.dtype(a), emit

    return operation


def _define(symbol: Callable[..., Any], combine: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda context: lambda a, b: a if isinstance(a, _Vector) and a == b else None)
    lower_builtin(symbol, _Vector, _Vector)(lambda context, builder, signature, args: combine(builder, *args))


least = _across_lanes(_lesser)
total = _across_lanes(_plus)
_define(operator.add, _plus)
_define(operator.sub, _minus)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
