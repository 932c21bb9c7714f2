"""SIMD vectors of eight float32 or int32 lanes, and their operations, for use inside kernels.

The operations are LLVM's generic ones, which it lowers to AVX on x86 and to NEON on Arm. Explicit vectors
fix the order of every sum, so a pair of rows gets the same distance, bit for bit, in every kernel. Vectors
support ``+`` and ``-``, and float32 vectors also ``*`` and ``/``. Nothing here checks bounds.

Most functions are Numba intrinsics. Numba calls one at compile time with its typing context, which callers
leave out, and the *types* of the arguments. It returns a signature and a function `emit` that generates the
LLVM code, or None to refuse those types. The docstrings describe what the generated code does.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector = Any
"""The annotation for a SIMD vector, which exists only inside compiled code."""

_intrinsic: Any = intrinsic  # Numba's type hints do not show that callers leave out the first argument.

LANES = 8
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_INT16S = ir.VectorType(ir.IntType(16), 2 * LANES)


class _VectorType(types.Type):
    """The Numba type of a vector whose lanes have the type `dtype`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"{dtype}x{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    """The LLVM representation of that Numba type."""

    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, {types.float32: _FLOATS, types.int32: _INTS}[vector.dtype])


_floats, _ints = _VectorType(types.float32), _VectorType(types.int32)


def _element_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Return a pointer to ``array[start]``, where `array` and `start` are the first two of `args`."""
    return builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])


def _vector_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Return a pointer to the vector that begins at ``array[start]``."""
    vector = context.get_value_type(_VectorType(signature.args[0].dtype))
    return builder.bitcast(_element_pointer(context, builder, signature, args), vector.as_pointer())


@_intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Read the lanes that begin at the flat position `start` of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_vector_pointer(context, builder, signature, args), align=4)

    return (_VectorType(array.dtype)(array, types.intp), emit) if array.layout == "C" else None


@_intrinsic
def load_bytes(_: Any, array: Any, start: Any) -> Any:
    """Read 32 int8 numbers at the flat position `start`, packed four to each int32 lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _element_pointer(context, builder, signature, args)
        return builder.load(builder.bitcast(first, _INTS.as_pointer()), align=1)

    return (_ints(array, types.intp), emit) if (array.layout, array.dtype) == ("C", types.int8) else None


@_intrinsic
def load_scalar(_: Any, array: Any, position: Any) -> Any:
    """Read one number at a flat position of a contiguous array, without indexing's test for a negative."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_element_pointer(context, builder, signature, args))

    return (array.dtype(array, types.intp), emit) if array.layout == "C" else None


@_intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write the lanes at the flat position `start` of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _vector_pointer(context, builder, signature, args), align=4)

    return (types.void(array, types.intp, _VectorType(array.dtype)), emit) if array.layout == "C" else None


@_intrinsic
def prefetch(_: Any, array: Any, start: Any) -> Any:
    """Start loading the cache line at the flat position `start`, which may be past the end of the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_element_pointer(context, builder, signature, args), cgutils.voidptr_t)
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] + [cgutils.int32_t] * 3)
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        for_reading, keep_in_l2, data_cache = map(cgutils.int32_t, (0, 2, 1))
        builder.call(function, [address, for_reading, keep_in_l2, data_cache])

    return types.void(array, types.intp), emit


@_intrinsic
def splat(_: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane: int32 for an int32 value, and otherwise float32."""
    vector = _ints if value == types.int32 else _floats

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(context.get_value_type(vector)(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INTS(None))

    return vector(vector.dtype), emit


@_intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c``, in one instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        prototype = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        function = cgutils.get_or_insert_function(builder.module, prototype, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(function, args)

    return _floats(_floats, _floats, _floats), emit


def _multiply_add_pairs(builder: Any, a: Any, b: Any) -> Any:
    """Multiply two vectors of 16 int16 numbers, and add adjacent products to give 8 int32 lanes."""
    wide = ir.VectorType(ir.IntType(32), 2 * LANES)
    products = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
    even, odd = (_INTS(list(range(first, 2 * LANES, 2))) for first in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, lanes) for lanes in (even, odd)))


@_intrinsic
def dot_pairs(_: Any, a: Any, b: Any) -> Any:
    """Read each int32 lane as two int16 numbers, and return ``a₀b₀ + a₁b₁``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _multiply_add_pairs(builder, *(builder.bitcast(value, _INT16S) for value in args))

    return _ints(_ints, _ints), emit


@_intrinsic
def dot_bytes(_: Any, even: Any, odd: Any, b: Any) -> Any:
    """Return ``256 · (even₀b₀ + odd₀b₁ + even₁b₂ + odd₁b₃)`` for each int32 lane.

    A lane of `even` or `odd` is read as two int16 numbers, and a lane of `b` as four int8 numbers. The factor
    256 arises because each byte is put in the top of an int16, which takes half the steps of sign extension.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        even, odd, b = (builder.bitcast(value, _INT16S) for value in args)
        low, high = builder.shl(b, _INT16S([8] * 2 * LANES)), builder.and_(b, _INT16S([-256] * 2 * LANES))
        return builder.add(_multiply_add_pairs(builder, even, low), _multiply_add_pairs(builder, odd, high))

    return _ints(_ints, _ints, _ints), emit


@_intrinsic
def squared_diff_pairs(_: Any, a: Any, b: Any) -> Any:
    """Read each int32 lane as two int16 numbers, and return ``(a₀ − b₀)² + (a₁ − b₁)²``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        differences = builder.sub(*(builder.bitcast(value, _INT16S) for value in args))
        return _multiply_add_pairs(builder, differences, differences)

    return _ints(_ints, _ints), emit


def _emit_min(builder: Any, a: Any, b: Any) -> Any:
    compare = builder.fcmp_ordered if a.type == _FLOATS else builder.icmp_signed
    return builder.select(compare("<", a, b), a, b)


def _emit_add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b) if a.type == _FLOATS else builder.add(a, b)


def _emit_subtract(builder: Any, a: Any, b: Any) -> Any:
    return builder.fsub(a, b) if a.type == _FLOATS else builder.sub(a, b)


@_intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """Return the smaller of each pair of lanes. Where either is NaN, return the lane of `b`."""
    return a(a, a), lambda context, builder, signature, args: _emit_min(builder, *args)


@_intrinsic
def where_less(_: Any, a: Any, b: Any, if_less: Any, otherwise: Any) -> Any:
    """Return the lanes of `if_less` where ``a < b``, and those of `otherwise` elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args[:2]), *args[2:])

    return if_less(_floats, _floats, if_less, if_less), emit


@_intrinsic
def to_floats(_: Any, a: Any) -> Any:
    """Convert int32 lanes to float32."""
    return _floats(_ints), lambda context, builder, signature, args: builder.sitofp(args[0], _FLOATS)


def _lane_reduction(combine: Callable[..., Any]) -> Any:
    """Return an intrinsic that reduces a vector to one number, by combining its lanes in pairs."""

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


def _define_operator(symbol: Callable[..., Any], combine: Callable[..., Any]) -> None:
    """Make the operator `symbol` work lane by lane on two vectors of one type."""
    type_callable(symbol)(lambda context: lambda a, b: a if isinstance(a, _VectorType) and a == b else None)
    lower_builtin(symbol, _VectorType, _VectorType)(
        lambda context, builder, signature, args: combine(builder, *args)
    )


min_of_lanes = _lane_reduction(_emit_min)
"""Return the smallest lane of a vector."""

sum_of_lanes = _lane_reduction(_emit_add)
"""Return the sum of a vector's lanes."""

_define_operator(operator.add, _emit_add)
_define_operator(operator.sub, _emit_subtract)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)
