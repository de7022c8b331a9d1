"""The one generator of matrix products, for AVX-512, AVX2, Arm and any other CPU.

It emits `products.multiply`. A tile is a few rows by a few registers of columns, whose sums stay
in registers from the first input to the last. CPUs differ only in the tile's shape and in the
instruction that adds each step's products to the sums.
"""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from stackner.runtime import cpu, machine_code, products
from stackner.runtime.vector_code import INT8, INT16, INT32, call, constant, pick, repeated
from stackner.runtime.vectors import FLOATS

SYMBOL = "stackner_multiply"
_FLOAT, _WORD = ir.FloatType(), ir.IntType(64)
# The fields of the matrix, then the other arguments. An array is its start and its rows' stride.
_NAMES = [*products.Matrix._fields, *list(inspect.signature(products.multiply).parameters)[1:]]
_ITEM_BYTES = {
    "weights": 1,
    "scales": 4,
    "offsets": 4,
    "operands": 1,
    "row_scales": 4,
    "addends": 4,
    "entries": 8,
    "out": 4,
}
_ARRAY = ir.LiteralStructType([INT8.as_pointer(), _WORD])


class _Scheme(NamedTuple):
    """How to multiply one kind of matrix."""

    stored: Any  # the type of one column's weights for one step
    summed: Any  # the type of the sums
    add_products: Callable[[Any, Any, Any, Any], Any]  # builder, sums, operands, weights
    rows: int = 6


def _register_lanes() -> int:
    return 16 if cpu.has("avx512f") else 8 if cpu.has("avx2") else 4


def _as(builder: Any, vector: Any, element: Any, per_lane: int = 1) -> Any:
    return builder.bitcast(vector, ir.VectorType(element, vector.type.count * per_lane))


def _vnni(builder: Any, sums: Any, operands: Any, weights: Any) -> Any:
    name = f"llvm.x86.avx512.vpdpbusd.{32 * sums.type.count}"
    return call(builder, name, sums.type, sums, operands, weights)


def _avx2(builder: Any, sums: Any, operands: Any, weights: Any) -> Any:
    """Adds pairs in 16 bits, which is exact for the weights that `products` makes."""
    count = 2 * sums.type.count
    names = {
        16: ("avx2.pmadd.ub.sw", "avx2.pmadd.wd"),
        32: ("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512"),
    }
    in_pairs, in_fours = (f"llvm.x86.{name}" for name in names[count])
    factors = (_as(builder, each, INT8, 4) for each in (operands, weights))
    pairs = call(builder, in_pairs, ir.VectorType(INT16, count), *factors)
    return builder.add(sums, call(builder, in_fours, sums.type, pairs, constant(INT16, count, 1)))


def _arm(builder: Any, sums: Any, operands: Any, weights: Any) -> Any:
    factors = (_as(builder, each, INT8, 4) for each in (operands, weights))
    return call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, *factors)


def _portable(builder: Any, sums: Any, operands: Any, weights: Any) -> Any:
    count = 4 * sums.type.count
    wide = ir.VectorType(INT32, count)
    terms = builder.mul(
        builder.zext(_as(builder, operands, INT8, 4), wide),
        builder.sext(_as(builder, weights, INT8, 4), wide),
    )
    for first in range(4):
        sums = builder.add(sums, pick(builder, terms, range(first, count, 4)))
    return sums


def _float32(builder: Any, sums: Any, operands: Any, weights: Any) -> Any:
    if weights.type.element == INT16:
        weights = builder.sitofp(weights, sums.type)
    name = f"llvm.fmuladd.v{sums.type.count}f32"
    return call(builder, name, sums.type, _as(builder, operands, _FLOAT), weights, sums)


def _bfloat16(builder: Any, sums: Any, operands: Any, weights: Any) -> Any:
    return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", sums.type, sums, operands, weights)


def _schemes() -> dict[int, _Scheme]:
    if cpu.has("avx512vnni") or (cpu.has("avxvnni") and not cpu.has("avx512f")):
        int8 = _Scheme(INT32, INT32, _vnni)
    elif cpu.has("avx2"):
        int8 = _Scheme(INT32, INT32, _avx2, rows=4)  # its steps need registers of their own
    else:
        int8 = _Scheme(INT32, INT32, _arm if cpu.has("dotprod") else _portable)
    schemes = {
        products.INT8: int8,
        products.FLOAT32: _Scheme(_FLOAT, _FLOAT, _float32),
        products.INT16: _Scheme(INT16, _FLOAT, _float32),
    }
    if cpu.has("avx512bf16"):
        schemes[products.BFLOAT16] = _Scheme(INT32, _FLOAT, _bfloat16)
    return schemes


class _Product:
    """Emits the body of `multiply`, whose arguments it knows by name."""

    def __init__(self, function: Any) -> None:
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.values = dict(zip(_NAMES, function.args, strict=True))

    def emit(self) -> None:
        builder, values = self.builder, self.values
        for kind, scheme in _schemes().items():
            # Tiles are four panels wide in 512-bit registers, or two for an output layer's few.
            widths = (4, 2) if kind == products.FLOAT32 else (4,)
            widths = widths if _register_lanes() == FLOATS else (1,)
            with builder.if_then(builder.icmp_signed("==", values["kind"], _WORD(kind))):
                panels = self._at(values["panels"], plus=widths[-1] - 1)
                for first, width in self._pieces(panels, widths):
                    for row, height in self._pieces(values["rows"], (scheme.rows, 2, 1)):
                        rows = [self._at(row, plus=offset) for offset in range(height)]
                        self._tile(scheme, rows, first, width)
        builder.ret_void()

    def _pieces(self, count: Any, sizes: tuple[int, ...]) -> Iterator[tuple[Any, int]]:
        """For each size in turn, the body of a loop over as many such pieces as fit in `count`."""
        done = _WORD(0)
        for size in sizes:
            stop = self.builder.sub(count, self.builder.urem(count, _WORD(size)))
            with cgutils.for_range_slice(self.builder, done, stop, _WORD(size)) as (start, _):
                yield start, size
            done = stop

    def _tile(self, scheme: _Scheme, rows: list[Any], first: Any, panels: int) -> None:
        builder, values, lanes = self.builder, self.values, _register_lanes()
        stored, summed, floats = (ir.VectorType(each, lanes) for each in (*scheme[:2], _FLOAT))
        starts, columns, places = [], [], []  # for each register: its weights, in and out
        for nth in (self._at(first, plus=offset) for offset in range(panels)):
            panel = builder.add(values["panel"], builder.mul(nth, values["stride"]))
            for lane in range(0, FLOATS, lanes):
                start = self._address("weights", stored, panel, _WORD(0))
                starts.append(builder.gep(start, [_WORD(lane // lanes)]))
                columns.append(self._at(panel, FLOATS, lane))
                places.append(builder.add(values["column"], self._at(nth, FLOATS, lane)))
        has_offsets = scheme.summed == INT32 and not cpu.has("dotprod")
        zeros = [
            self._load("offsets", summed, each) if has_offsets else summed(None) for each in columns
        ]
        sums = [[cgutils.alloca_once_value(builder, zero) for zero in zeros] for _ in rows]
        entries = [self._load("entries", _WORD, row) for row in rows]
        addends = [
            [self._address("addends", floats, entry, each) for each in columns] for entry in entries
        ]
        for own in addends:  # seldom in the cache, but they can arrive while the loop runs
            for addend in own[:: FLOATS // lanes]:
                self._prefetch(addend, 3)
        # Weights may come from main memory. Successive rows' tiles fetch the next panels in turn.
        turn = builder.urem(builder.udiv(rows[0], _WORD(scheme.rows)), _WORD(panels))
        is_in_order = builder.icmp_signed("==", values["stride"], _WORD(1))
        onward = builder.select(is_in_order, builder.add(turn, self._at(first, plus=panels)), first)
        upcoming = self._address("weights", stored, builder.add(values["panel"], onward), _WORD(0))

        with cgutils.for_range(builder, values["steps"]) as loop:
            step = self._at(loop.index, FLOATS // lanes)
            if len(rows) == scheme.rows:
                self._prefetch(builder.gep(upcoming, [step]), 2)
            weights = [builder.load(builder.gep(start, [step]), align=1) for start in starts]
            for row, own in zip(rows, sums, strict=True):
                word = self._load("operands", INT32, row, self._at(loop.index, 4))
                operands = repeated(builder, word, lanes)
                for total, weight in zip(own, weights, strict=True):
                    added = scheme.add_products(builder, builder.load(total), operands, weight)
                    builder.store(added, total)

        scales = [self._load("scales", floats, column) for column in columns]
        for row, own, own_addends in zip(rows, sums, addends, strict=True):
            row_scale = repeated(builder, self._load("row_scales", _FLOAT, row), lanes)
            for total, scale, addend, place in zip(own, scales, own_addends, places, strict=True):
                result = builder.load(total)
                if scheme.summed == INT32:
                    result = builder.sitofp(result, floats)
                result = builder.fmul(builder.fmul(result, scale), row_scale)
                result = builder.fadd(builder.load(addend, align=1), result)
                builder.store(result, self._address("out", floats, row, place), align=1)

    def _prefetch(self, pointer: Any, closeness: int) -> None:
        """Into the first-level cache at 3, and the second at 2. A bad address does no harm."""
        line, flags = (
            self.builder.bitcast(pointer, INT8.as_pointer()),
            map(INT32, (0, closeness, 1)),
        )
        call(self.builder, "llvm.prefetch.p0", ir.VoidType(), line, *flags)

    def _at(self, index: Any, times: int = 1, plus: int = 0) -> Any:
        return self.builder.add(self.builder.mul(index, _WORD(times)), _WORD(plus))

    def _address(self, name: str, of: Any, *indices: Any) -> Any:
        """A pointer to an `of` that starts at these indices of an array."""
        builder, (*row, column) = self.builder, indices
        start, stride = (builder.extract_value(self.values[name], field) for field in (0, 1))
        if row:
            start = builder.gep(start, [builder.mul(row[0], stride)])
        return builder.bitcast(
            builder.gep(start, [self._at(column, _ITEM_BYTES[name])]), of.as_pointer()
        )

    def _load(self, name: str, of: Any, *indices: Any) -> Any:
        return self.builder.load(self._address(name, of, *indices), align=1)


@functools.cache
def definition() -> str:
    """Optimised LLVM for `SYMBOL`. Numba never sees it, as it would compile it for each caller."""
    machine, module = machine_code.target_machine(), ir.Module()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    arguments = [_ARRAY if name in _ITEM_BYTES else _WORD for name in _NAMES]
    _Product(ir.Function(module, ir.FunctionType(ir.VoidType(), arguments), SYMBOL)).emit()
    parsed = binding.parse_assembly(str(module))
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(2))
    passes.getModulePassManager().run(parsed, passes)
    return str(parsed)


@type_callable(products.multiply)
def _type_multiply(_: Any) -> Any:
    def typer(*_: Any) -> Any:
        return types.void

    typer.pysig = inspect.signature(products.multiply)  # type: ignore[attr-defined]
    return typer


@lower_builtin(products.multiply, types.VarArg(types.Any))
def _call_multiply(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kinds = [*signature.args[0], *signature.args[1:]]
    arguments = [*cgutils.unpack_tuple(builder, values[0]), *values[1:]]
    for index, kind in enumerate(kinds):
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, arguments[index])
            fields = (
                builder.bitcast(array.data, INT8.as_pointer()),
                builder.extract_value(array.strides, 0),
            )
            arguments[index] = cgutils.pack_struct(builder, fields)
    call(builder, SYMBOL, ir.VoidType(), *arguments)
    return context.get_dummy_value()


binding.add_symbol(SYMBOL, 1)  # numba links each function, although its copy is never run
