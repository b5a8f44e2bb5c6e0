"""Vectors as values in Numba kernels. Left to itself, the compiler does not vectorise loops as short as a point's
neighbours or channels, or a row of the distance field, keep their sums in registers, or use bfloat16.

A value is one or more vectors of 64 bytes, which LLVM maps onto whatever registers the CPU has. A table is a
C-contiguous array of rows, and nothing checks its bounds. It holds bfloat16 as int16, or in pairs as uint32.
`sqrt`, `larger` and `smaller` also take an array or a tensor first, so that a formula is written only once.
"""

import operator
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features

from uav_seg.runtime.simd_codegen import (
    WORD,
    SimdType,
    address,
    call,
    column_addresses,
    item_address,
    joined,
    operation,
    repeated,
    split,
)

LANES, DOUBLES = 16, 8  # numbers in a vector: float32, float64
Vector = Any  # exists only inside compiled code

_CHOSEN = getattr(config, "CPU_FEATURES", None)  # by NUMBA_CPU_NAME or NUMBA_CPU_FEATURES
_FEATURES = (get_host_cpu_features() if _CHOSEN is None else _CHOSEN).split(",")
HAS_WIDE_REGISTERS, HAS_BFLOAT16 = "+avx512f" in _FEATURES, "+avx512bf16" in _FEATURES

_FLOATS, _WORDS, _HALVES = (ir.VectorType(kind, LANES) for kind in (ir.FloatType(), WORD, ir.IntType(16)))
_BYTES = ir.VectorType(ir.IntType(8), LANES)
_ANY_ORDER = ("reassoc", "nnan", "nsz")

kernel = njit(cache=True, nogil=True, error_model="numpy")
inlined = njit(cache=True, error_model="numpy", forceinline=True)
_intrinsic: Any = extending.intrinsic  # its stated type has the first argument, which callers do not give

for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _function in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        operation(getattr(ir.IRBuilder, _instruction), function=_function, is_operator=True)


def _if_less(builder: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), yes, no)


def _total(builder: Any, vectors: list) -> Any:
    zero = ir.FloatType()(0)
    return call(builder, "vector.reduce.fadd.", zero.type, zero, reduce(builder.fadd, vectors), fastmath=_ANY_ORDER)


spread = operation(lambda builder, a: a)
fma = operation(lambda builder, a, b, c: call(builder, "fmuladd.", a.type, a, b, c))  # a * b + c
sqrt = operation(lambda builder, a: call(builder, "sqrt.", a.type, a), function=lambda a: a**0.5)
smaller = operation(lambda builder, a, b: _if_less(builder, b, a, b, a), function=lambda a, b: a.clip(max=b))
larger = operation(lambda builder, a, b: _if_less(builder, a, b, b, a), function=lambda a, b: a.clip(min=b))
if_less = operation(_if_less)
total = operation(_total, types.float32)
# The next two are for one vector of float32. Bit n of `less_bits` is set where lane n of a is less than that of b.
less_bits = operation(
    lambda builder, a, b: builder.bitcast(builder.fcmp_ordered("<", *a, *b), ir.IntType(LANES)), types.uint16
)
greatest = operation(
    lambda builder, a: call(builder, "vector.reduce.fmax.", ir.FloatType(), *a, fastmath=_ANY_ORDER), types.float32
)


@_intrinsic
def lane(_: Any, value: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(builder.extract_value(values[0], 0), values[1])

    return value.dtype(value, types.intp), emit


def _loading(table: Any, count: int, *more: Any) -> Any:
    simd = SimdType(types.float32 if table.dtype == types.int16 else table.dtype, count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(table.dtype), simd.width)
        start = address(context, builder, table, values[0], values[1], values[2], stored)
        vectors = [builder.load(builder.gep(start, [WORD(n)]), align=2) for n in range(count)]
        if table.dtype == types.int16:
            vectors = [builder.bitcast(builder.shl(builder.zext(v, _WORDS), _WORDS(16)), _FLOATS) for v in vectors]
        return joined(builder, vectors)

    return simd(table, types.intp, types.intp, *more), emit


@_intrinsic
def load(_: Any, table: Any, row: Any, column: Any) -> Any:
    """One vector, from table[row, column] on."""
    return _loading(table, 1)


@_intrinsic
def load_many(_: Any, table: Any, row: Any, column: Any, like: Any) -> Any:
    """A vector for each item of the tuple `like`, whose length Numba knows as it compiles."""
    return _loading(table, len(like), like)


@_intrinsic
def store(_: Any, table: Any, row: Any, column: Any, value: Any) -> Any:
    """Pairs of bfloat16 need HAS_BFLOAT16, and `column` still counts single numbers."""
    if table.dtype != value.dtype and (value.dtype != types.float32 or table.dtype not in (types.int16, types.uint32)):
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vectors, at = split(builder, values[3]), values[2]
        if table.dtype == types.int16:
            rounded = (builder.add(builder.bitcast(vector, _WORDS), _WORDS(0x8000)) for vector in vectors)
            vectors = [builder.trunc(builder.lshr(bits, _WORDS(16)), _HALVES) for bits in rounded]
        elif table.dtype == types.uint32:
            vectors = [call(builder, "x86.avx512bf16.cvtneps2bf16.512", _HALVES, vector) for vector in vectors]
            at = builder.lshr(at, at.type(1))
        start = address(context, builder, table, values[0], values[1], at, vectors[0].type)
        for n, vector in enumerate(vectors):
            builder.store(vector, builder.gep(start, [WORD(n)]), align=2)

    return types.none(table, types.intp, types.intp, value), emit


@_intrinsic
def load_column(_: Any, table: Any, row: Any, column: Any) -> Any:
    """DOUBLES rows of one column, as float64. Past the last row, that row is repeated."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(ir.DoubleType(), DOUBLES)(ir.Undefined)
        for n, at in enumerate(column_addresses(context, builder, table, values[0], values[1], values[2], DOUBLES)):
            number = context.cast(builder, builder.load(at), table.dtype, types.float64)
            vector = builder.insert_element(vector, number, WORD(n))
        return joined(builder, [vector])

    return SimdType(types.float64)(table, types.intp, types.intp), emit


@_intrinsic
def store_column(_: Any, table: Any, row: Any, column: Any, value: Any) -> Any:
    """The reverse of `load_column`, into float32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = builder.fptrunc(builder.extract_value(values[3], 0), ir.VectorType(ir.FloatType(), DOUBLES))
        for n, at in enumerate(column_addresses(context, builder, table, values[0], values[1], values[2], DOUBLES)):
            builder.store(builder.extract_element(vector, WORD(n)), at)

    return types.none(table, types.intp, types.intp, value), emit


@_intrinsic
def add_product(_: Any, sums: Any, table: Any, row: Any, column: Any, value: Any) -> Any:
    """sums + table[row, column] * value. With pairs of bfloat16, both products are added."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factor = repeated(builder, builder.load(address(context, builder, table, *values[1:4])), LANES)
        pairs = zip(split(builder, values[0]), split(builder, values[4]), strict=True)
        if table.dtype == types.uint32:
            return joined(builder, [call(builder, "x86.avx512bf16.dpbf16ps.512", _FLOATS, *ab, factor) for ab in pairs])
        return joined(builder, [call(builder, "fmuladd.", _FLOATS, b, factor, a) for a, b in pairs])

    return sums(sums, table, types.intp, types.intp, value), emit


@_intrinsic
def present_bits(_: Any, neighbours: Any, row: Any) -> Any:
    """A bit for each of a row's 27 int32 that is not negative."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = WORD(0)
        for start in (0, 27 - LANES):
            at = address(context, builder, neighbours, values[0], values[1], values[1].type(start), _WORDS)
            found = builder.bitcast(builder.icmp_signed(">=", builder.load(at, align=4), _WORDS(None)), ir.IntType(16))
            bits = builder.or_(bits, builder.shl(builder.zext(found, WORD), WORD(start)))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(neighbours, types.intp), emit


def _raise_bytes(builder: Any, at: Any, new: Any) -> None:
    old = builder.load(at, align=1)
    builder.store(builder.select(builder.icmp_unsigned(">", new, old), new, old), at, align=1)


@_intrinsic
def raise_bytes(_: Any, flat: Any, place: Any, value: Any) -> Any:
    """flat[place + n] = max(itself, lane n rounded down), for one vector of float32 from 0 to 255."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        new = builder.trunc(builder.fptosi(builder.extract_value(values[2], 0), _WORDS), _BYTES)
        _raise_bytes(builder, item_address(context, builder, flat, values[0], values[1], _BYTES), new)

    return types.none(flat, types.intp, value), emit


@_intrinsic
def overlay(_: Any, flat: Any, place: Any, source: Any, first: Any, begin: Any, end: Any) -> Any:
    """flat[place + n] = max(itself, source[first + n]) for begin <= n < end. All LANES bytes are read and written."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        n, (low, high) = _BYTES(list(range(LANES))), (repeated(builder, value, LANES) for value in values[4:])
        wanted = builder.and_(builder.icmp_signed(">=", n, low), builder.icmp_signed("<", n, high))
        new = builder.load(item_address(context, builder, source, values[2], values[3], _BYTES), align=1)
        new = builder.and_(new, builder.sext(wanted, _BYTES))
        _raise_bytes(builder, item_address(context, builder, flat, values[0], values[1], _BYTES), new)

    return types.none(flat, types.intp, source, types.intp, types.int8, types.int8), emit


def _prefetch(builder: Any, at: Any, cache_level: int) -> None:
    at = builder.bitcast(at, cgutils.voidptr_t)
    call(builder, "prefetch.p0", ir.VoidType(), at, WORD(0), WORD(4 - cache_level), WORD(1))  # data, to be read


@_intrinsic
def prefetch(_: Any, table: Any, row: Any, column: Any) -> Any:
    """Starts to fetch the cache line of table[row, column], which may lie outside the table."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _prefetch(builder, address(context, builder, table, *values), cache_level=2)

    return types.none(table, types.intp, types.intp), emit


@_intrinsic
def prefetch_item(_: Any, array: Any, index: Any) -> Any:
    """The same for array.flat[index], which is needed soon."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _prefetch(builder, item_address(context, builder, array, *values), cache_level=1)

    return types.none(array, types.intp), emit


@_intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


@_intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    return types.uint64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], cgutils.true_bit)


def aligned_empty(rows: int, columns: int, dtype: Any = np.float32) -> np.ndarray:
    """Starts on a cache line. NumPy asks for huge pages, which are several times cheaper to touch than Numba's."""
    size = rows * columns * np.dtype(dtype).itemsize
    spacious = np.empty(size + 64, np.uint8)
    return spacious[-spacious.ctypes.data % 64 :][:size].view(dtype).reshape(rows, columns)


def aligned_zeros(rows: int, columns: int, dtype: Any = np.float32) -> np.ndarray:
    table = aligned_empty(rows, columns, dtype)
    table.fill(0)
    return table


@inlined
def item(rows: np.ndarray, row: int, column: int) -> float:
    """Of a `scratch` table, with no check for an index from the end."""
    return rows[np.uint64(row), np.uint64(column)]


@kernel
def scratch(rows: int) -> np.ndarray:
    """An empty table of LANES columns in which each row is one line of the cache."""
    room = np.empty((rows + 1) * LANES, np.float32)
    start = -np.int64(room.ctypes.data // 4) % LANES
    return room[start : start + rows * LANES].reshape(rows, LANES)


@inlined
def add_to(table: np.ndarray, row: int, column: int, a: Vector, b: Vector) -> None:
    """Adds a * b."""
    store(table, row, column, fma(a, b, load(table, row, column)))


@inlined
def exp(x: Vector) -> Vector:
    """For x up to zero, to five digits; below -30, the value at -30."""
    x = larger(x, -30.0) * (1 / 32)
    power = fma(fma(fma(fma(x, 1 / 5040, 1 / 720), x, 1 / 120), x, 1 / 24), x, 1 / 6)
    power = fma(fma(fma(power, x, 1 / 2), x, 1.0), x, 1.0)
    for _ in range(5):
        power *= power
    return power
