"""How the operations of `simd.py` become LLVM instructions."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

WORD = ir.IntType(32)


class SimdType(types.Type):
    """One or more vectors of 64 bytes."""

    def __init__(self, dtype: Any = types.float32, vectors: int = 1) -> None:
        self.dtype, self.vectors, self.width = dtype, vectors, 512 // dtype.bitwidth
        super().__init__(f"Vector({dtype}, {vectors})")


@register_model(SimdType)
class _SimdModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: SimdType) -> None:
        vector = ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.width)
        super().__init__(manager, kind, ir.ArrayType(vector, kind.vectors))


def operation(emit: Callable, result: Any = None, function: Callable | None = None, is_operator: bool = False) -> Any:
    """A function for kernels, in which a number counts as itself in every lane. Calls are emitted in place.

    `emit(builder, *vectors)` builds it for each vector; or, with a `result` type, once, from each argument's list of
    vectors. `function` is what it does outside a kernel.
    """
    function = function or (lambda *values: NotImplemented)

    def kind_among(kinds: Any) -> SimdType:
        return next((kind for kind in kinds if isinstance(kind, SimdType)), SimdType())

    class Typing(AbstractTemplate):
        key = function

        def generic(self, kinds: Any, keywords: Any) -> Any:
            simd = kind_among(kinds)
            if simd in kinds or not is_operator:
                return (result or simd)(*(simd if isinstance(kind, SimdType) else simd.dtype for kind in kinds))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        simd = kind_among(signature.args)
        sides = [
            split(builder, value) if kind == simd else [repeated(builder, value, simd.width)] * simd.vectors
            for value, kind in zip(values, signature.args, strict=True)
        ]
        if result:
            return emit(builder, *sides)
        return joined(builder, [emit(builder, *vectors) for vectors in zip(*sides, strict=True)])

    infer_global(function, types.Function(Typing))
    mixed = [(SimdType, SimdType), (SimdType, types.Float), (types.Float, SimdType)]
    for kinds in mixed if is_operator else [(types.VarArg(types.Any),)]:
        lower_builtin(function, *kinds)(generate)
    return function


def address(context: Any, builder: Any, kind: Any, table: Any, row: Any, column: Any, pointee: Any = None) -> Any:
    if (kind.ndim, kind.layout) != (2, "C"):
        raise TypeError(f"vectors need a C-contiguous table, not {kind}")
    width = builder.extract_value(context.make_array(kind)(context, builder, table).shape, 1)
    return item_address(context, builder, kind, table, builder.add(builder.mul(row, width), column), pointee)


def item_address(context: Any, builder: Any, kind: Any, array: Any, index: Any, pointee: Any = None) -> Any:
    """Of array.flat[index]."""
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return builder.bitcast(start, pointee.as_pointer()) if pointee else start


def column_addresses(context: Any, builder: Any, kind: Any, table: Any, row: Any, column: Any, count: int) -> list:
    """Past the last row, that row is repeated."""
    last = builder.sub(builder.extract_value(context.make_array(kind)(context, builder, table).shape, 0), row.type(1))
    rows = [builder.add(row, row.type(n)) for n in range(count)]
    rows = [builder.select(builder.icmp_signed("<", each, last), each, last) for each in rows]
    return [address(context, builder, kind, table, each, column) for each in rows]


def split(builder: Any, value: Any) -> list:
    return cgutils.unpack_tuple(builder, value)


def joined(builder: Any, vectors: list) -> Any:
    return cgutils.pack_array(builder, vectors)


def repeated(builder: Any, number: Any, width: int) -> Any:
    vector = builder.insert_element(ir.VectorType(number.type, width)(ir.Undefined), number, WORD(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(WORD, width)(None))


def call(builder: Any, name: str, result: Any, *values: Any, fastmath: tuple[str, ...] = ()) -> Any:
    """One of LLVM's own functions. A name that ends in a dot takes the type of the last value."""
    if name.endswith("."):
        name += f"v{values[-1].type.count}{values[-1].type.element.intrinsic_name}"
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values, fastmath=fastmath)
