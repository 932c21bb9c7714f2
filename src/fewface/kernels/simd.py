"""SIMD vectors of eight float32 or int32 lanes, and their operations, for use inside kernels.

The operations are LLVM's generic ones, which it lowers to AVX on x86 and to NEON on Arm. Explicit vectors
fix the order of every sum, so a pair of rows gets the same distance, bit for bit, in every kernel. Vectors
support ``+`` and ``-``, and float32 vectors also ``*`` and ``/``. Nothing here checks bounds.

A *wide* vector has sixteen int32 lanes. It is one register with AVX-512, and LLVM splits it elsewhere.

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
WIDE_LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_INT16S = ir.VectorType(ir.IntType(16), 2 * LANES)


class _VectorType(types.Type):
    """The Numba type of a vector whose lanes have the type `dtype`."""

    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"{dtype}x{lanes}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    """The LLVM representation of that Numba type."""

    def __init__(self, manager: Any, vector: _VectorType) -> None:
        lane = {types.float32: _FLOATS, types.int32: _INTS}[vector.dtype].element
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


_floats, _ints = _VectorType(types.float32), _VectorType(types.int32)
_wide_ints = _VectorType(types.int32, WIDE_LANES)


def _integers(bits: int, lanes: int) -> Any:
    """Return the LLVM type of a vector of integers."""
    return ir.VectorType(ir.IntType(bits), lanes)


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call the LLVM intrinsic `name`, which returns the type `result`."""
    prototype = ir.FunctionType(result, [value.type for value in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), args)


def _element_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Return a pointer to ``array[start]``, where `array` and `start` are the first two of `args`."""
    return builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])


def _emit_load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Read a vector of the signature's return type, which begins at ``array[start]``."""
    vector = context.get_value_type(signature.return_type)
    pointer = builder.bitcast(_element_pointer(context, builder, signature, args), vector.as_pointer())
    return builder.load(pointer, align=signature.args[0].dtype.bitwidth // 8)


@_intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Read the lanes that begin at the flat position `start` of a contiguous array."""
    return (_VectorType(array.dtype)(array, types.intp), _emit_load) if array.layout == "C" else None


@_intrinsic
def load_wide(_: Any, array: Any, start: Any) -> Any:
    """Read a wide vector at the flat position `start` of a contiguous int32 array."""
    is_valid = (array.layout, array.dtype) == ("C", types.int32)
    return (_wide_ints(array, types.intp), _emit_load) if is_valid else None


@_intrinsic
def load_bytes(_: Any, array: Any, start: Any) -> Any:
    """Read 32 int8 numbers at the flat position `start`, packed four to each int32 lane."""
    is_valid = (array.layout, array.dtype) == ("C", types.int8)
    return (_ints(array, types.intp), _emit_load) if is_valid else None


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
        first = _element_pointer(context, builder, signature, args)
        builder.store(args[2], builder.bitcast(first, args[2].type.as_pointer()), align=4)

    is_valid = (array.layout, array.dtype) == ("C", vector.dtype)
    return (types.void(array, types.intp, vector), emit) if is_valid else None


@_intrinsic
def prefetch(_: Any, array: Any, start: Any) -> Any:
    """Start loading the cache line at the flat position `start`, which may be past the end of the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_element_pointer(context, builder, signature, args), cgutils.voidptr_t)
        for_reading, keep_in_l2, data_cache = map(cgutils.int32_t, (0, 2, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, keep_in_l2, data_cache)

    return types.void(array, types.intp), emit


def _emit_splat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = context.get_value_type(signature.return_type)
    first = builder.insert_element(vector(None), args[0], ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _integers(32, vector.count)(None))


@_intrinsic
def splat(_: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane: int32 for an int32 value, and otherwise float32."""
    vector = _ints if value == types.int32 else _floats
    return vector(vector.dtype), _emit_splat


@_intrinsic
def splat_wide(_: Any, value: Any) -> Any:
    """Return a wide vector with `value` in every lane."""
    return _wide_ints(types.int32), _emit_splat


@_intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c``, in one instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, *args)

    return _floats(_floats, _floats, _floats), emit


def _select_lanes(builder: Any, a: Any, b: Any, lanes: range) -> Any:
    """Return some of the lanes of `a` followed by `b`."""
    return builder.shuffle_vector(a, b, _integers(32, len(lanes))(list(lanes)))


def _multiply_add_pairs(builder: Any, a: Any, b: Any) -> Any:
    """Multiply two vectors of int16 numbers, and add adjacent products to give half as many int32 lanes."""
    n = a.type.count
    products = builder.mul(builder.sext(a, _integers(32, n)), builder.sext(b, _integers(32, n)))
    return builder.add(*(_select_lanes(builder, products, products, range(first, n, 2)) for first in (0, 1)))


@_intrinsic
def dot_pairs(_: Any, a: Any, b: Any) -> Any:
    """Read each int32 lane as two int16 numbers, and return ``a₀b₀ + a₁b₁``. Both vectors may be wide."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int16s = _integers(16, 2 * a.lanes)
        return _multiply_add_pairs(builder, *(builder.bitcast(value, int16s) for value in args))

    return (a(a, a), emit) if a.dtype == types.int32 else None


def _emit_add_dot_quads(builder: Any, features: list[str], sums: Any, a: Any, b: Any) -> Any:
    """Emit `add_dot_quads` for a processor with these `features`. Every branch gives the same result.

    LLVM does not find the instructions for this by itself, so they are named where the processor has them.
    """

    def in_registers(name: str, result: Any, *args: Any) -> Any:
        """Call an instruction on each register's worth of the arguments, and join the results."""
        n = 32 * WIDE_LANES // (result.count * result.element.width)
        parts = []
        for i in range(n):
            lanes = [range(i * v.type.count // n, (i + 1) * v.type.count // n) for v in args]
            pieces = [_select_lanes(builder, v, v, chosen) for v, chosen in zip(args, lanes, strict=True)]
            parts.append(_call(builder, name, result, *pieces))
        while len(parts) > 1:
            both = range(2 * parts[0].type.count)
            parts = [_select_lanes(builder, parts[i], parts[i + 1], both) for i in range(0, len(parts), 2)]
        return parts[0]

    if "+avx512vnni" in features:
        return _call(builder, "llvm.x86.avx512.vpdpbusd.512", sums.type, sums, a, b)
    int16s = _integers(16, 2 * WIDE_LANES)
    as_bytes = [builder.bitcast(value, _integers(8, 4 * WIDE_LANES)) for value in (a, b)]
    if "+dotprod" in features:
        return in_registers("llvm.aarch64.neon.sdot.v4i32.v16i8", _integers(32, 4), sums, *as_bytes)
    if "+avx2" in features:
        pair_sums = in_registers("llvm.x86.avx2.pmadd.ub.sw", _INT16S, *as_bytes)
    else:
        a, b, byte = builder.bitcast(a, int16s), builder.bitcast(b, int16s), int16s([8] * int16s.count)
        even = (builder.ashr(builder.shl(value, byte), byte) for value in (a, b))
        odd = (builder.ashr(value, byte) for value in (a, b))
        pair_sums = builder.add(builder.mul(*even), builder.mul(*odd))
    return builder.add(sums, _multiply_add_pairs(builder, pair_sums, int16s([1] * int16s.count)))


@_intrinsic
def add_dot_quads(_: Any, sums: Any, a: Any, b: Any) -> Any:
    """Read each lane of two wide vectors as four int8 numbers, and return ``sums + a₀b₀ + … + a₃b₃``.

    No number of `a` may be negative.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, _, features = context.codegen().magic_tuple()
        return _emit_add_dot_quads(builder, features.split(","), *args)

    return _wide_ints(_wide_ints, _wide_ints, _wide_ints), emit


@_intrinsic
def lanes_above(_: Any, a: Any, b: Any) -> Any:
    """Return an integer whose bit i says whether lane i of the wide vector `a` exceeds that of `b`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.icmp_signed(">", *args), ir.IntType(WIDE_LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_wide_ints, _wide_ints), emit


@_intrinsic
def lowest_set_bit(_: Any, bits: Any) -> Any:
    """Return the position of the lowest bit that is set in an integer, which must not be 0."""
    return bits(bits), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.true_bit)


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
