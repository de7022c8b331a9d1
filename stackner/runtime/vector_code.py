"""The LLVM instructions that `vectors.py` stands for."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from stackner.runtime import cpu, vectors

INT8, INT16, INT32 = map(ir.IntType, (8, 16, 32))


class VectorType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, 512 // dtype.bitwidth
        super().__init__(f"vector({dtype})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def constant(element: Any, count: int, value: Any) -> Any:
    return ir.VectorType(element, count)([value] * count)


def pick(builder: Any, vector: Any, places: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT32, len(places))(list(places)))


def repeated(builder: Any, number: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, count)(None), number, INT32(0))
    return pick(builder, first, [0] * count)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _address(context: Any, builder: Any, kind: Any, array: Any, indices: Any, of: Any) -> Any:
    """A pointer to an `of` that starts at `array[indices]`."""
    fields = context.make_array(kind)(context, builder, array)
    return builder.bitcast(
        cgutils.get_item_pointer(context, builder, kind, fields, indices), of.as_pointer()
    )


def _elementwise(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Define `function` for two vectors, or for a vector and a number."""

    def typer(first: Any, second: Any) -> Any:
        return next((each for each in (first, second) if isinstance(each, VectorType)), None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = signature.return_type
        pair = [
            value
            if own == kind
            else repeated(builder, context.cast(builder, value, own, kind.dtype), kind.count)
            for own, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *pair)

    type_callable(function)(lambda _: typer)
    for pair in [(VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)]:
        lower_builtin(function, *pair)(lower)


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _smaller(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


_elementwise(operator.add, ir.IRBuilder.fadd)
_elementwise(operator.sub, ir.IRBuilder.fsub)
_elementwise(operator.mul, ir.IRBuilder.fmul)
_elementwise(operator.truediv, ir.IRBuilder.fdiv)
_elementwise(vectors.larger, _larger)
_elementwise(vectors.smaller, _smaller)


def _reduction(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    type_callable(function)(lambda _: lambda values: values.dtype)

    @lower_builtin(function, VectorType)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (vector,) = values
        while half := vector.type.count // 2:
            halves = (pick(builder, vector, range(start, start + half)) for start in (0, half))
            vector = emit(builder, *halves)
        return builder.extract_element(vector, INT32(0))


_reduction(vectors.largest, _larger)
_reduction(vectors.total, ir.IRBuilder.fadd)

type_callable(abs)(lambda _: lambda values: values if isinstance(values, VectorType) else None)
type_callable(vectors.spread)(lambda _: lambda number: VectorType(number))
type_callable(vectors.load)(lambda _: lambda array, row, column: VectorType(array.dtype))


@lower_builtin(abs, VectorType)
def _abs(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.return_type
    return call(builder, f"llvm.fabs.v{kind.count}f{kind.dtype.bitwidth}", values[0].type, *values)


@lower_builtin(vectors.spread, types.Float)
def _spread(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return repeated(builder, values[0], signature.return_type.count)


@lower_builtin(vectors.load, types.Array, types.Integer, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = context.get_value_type(signature.return_type)
    return builder.load(
        _address(context, builder, signature.args[0], values[0], values[1:], kind), align=1
    )


def _storing(function: Any, convert: Callable[[Any, Any, Any], Any]) -> None:
    type_callable(function)(lambda _: lambda array, row, column, values: types.void)

    @lower_builtin(function, types.Array, types.Integer, types.Integer, VectorType)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, kind = values[0], signature.args[0]
        stored = convert(builder, values[3], kind.dtype)
        builder.store(stored, _address(context, builder, kind, array, values[1:3], stored.type), 1)
        return context.get_dummy_value()


def _as_elements(builder: Any, values: Any, dtype: Any) -> Any:
    if isinstance(dtype, types.Float):
        return values
    count = values.type.count
    integers = builder.fptosi(values, ir.VectorType(INT32, count))
    small = builder.trunc(integers, ir.VectorType(INT8, count))
    # x86 multiplies unsigned by signed bytes, and Arm signed by signed.
    is_signed = dtype.signed or cpu.has("dotprod")
    return builder.xor(small, constant(INT8, count, -128)) if is_signed else small


def _as_bfloat16(builder: Any, values: Any, _: Any) -> Any:
    count = values.type.count
    bits = builder.add(
        builder.bitcast(values, ir.VectorType(INT32, count)), constant(INT32, count, 0x8000)
    )
    return builder.trunc(
        builder.lshr(bits, constant(INT32, count, 16)), ir.VectorType(INT16, count)
    )


_storing(vectors.store, _as_elements)
_storing(vectors.store_bfloat16, _as_bfloat16)
_storing(vectors.store_float32, lambda builder, values, _: values)
