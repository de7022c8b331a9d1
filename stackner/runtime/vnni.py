"""int8 products on AVX-512 VNNI, as instructions that numba places inside our own kernels.

oneDNN is as fast at one large product, but it is called from Python. With these, an LSTM runs
from its first step to its last without the interpreter.
"""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, registry
from numba.extending import intrinsic

_LANES = 16  # 32-bit sums in a register, each fed by four bytes at a time
_REGISTERS = 4


@functools.cache
def cpu_has(feature: str) -> bool:
    """Whether numba's target has it, which the user may have limited."""
    return f"+{feature}" in registry.cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def _tile_product(rows: int) -> Any:
    """A function `(tiles, offsets, operands, sums, tile, row)` for use in a kernel.

    It multiplies `rows` operands from `row` by `tiles[tile]`, which is `[in / 4, 64 outputs x 4]`,
    and writes the 64 sums of each, less their offsets, to the same rows of `sums`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = ir.IntType(32)
        vector, floats = ir.VectorType(integer, _LANES), ir.VectorType(ir.FloatType(), _LANES)
        dot = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), "llvm.x86.avx512.vpdpbusd.512"
        )
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:4], arguments, strict=False)
        ]
        tile, row = arguments[4:]

        def at(index: Any, times: int = 1, plus: int = 0) -> Any:
            return builder.add(builder.mul(index, index.type(times)), index.type(plus))

        def pointer(array: int, kind: Any, *indices: Any) -> Any:
            place = (context, builder, signature.args[array], arrays[array], indices)
            return builder.bitcast(cgutils.get_item_pointer(*place), kind.as_pointer())

        registers = range(_REGISTERS)
        totals = [
            [cgutils.alloca_once_value(builder, vector(None)) for _ in registers]
            for _ in range(rows)
        ]
        with cgutils.for_range(builder, builder.extract_value(arrays[0].shape, 1)) as loop:
            starts = [pointer(0, vector, tile, loop.index, tile.type(64 * r)) for r in registers]
            weights = [builder.load(start, align=1) for start in starts]
            for offset, own in enumerate(totals):
                four = pointer(2, integer, at(row, plus=offset), at(loop.index, 4))
                one = builder.insert_element(vector(None), builder.load(four, align=1), integer(0))
                spread = builder.shuffle_vector(one, one, vector(None))
                for total, weight in zip(own, weights, strict=True):
                    builder.store(builder.call(dot, [builder.load(total), spread, weight]), total)
        for register in registers:
            column = at(tile, _LANES * _REGISTERS, _LANES * register)
            excess = builder.load(pointer(1, vector, column), align=1)
            for offset, own in enumerate(totals):
                exact = builder.sitofp(builder.sub(builder.load(own[register]), excess), floats)
                builder.store(exact, pointer(3, floats, at(row, plus=offset), column), align=1)
        return context.get_dummy_value()

    @intrinsic
    def product(
        _: Any, tiles: Any, offsets: Any, operands: Any, sums: Any, tile: Any, row: Any
    ) -> Any:
        return types.void(tiles, offsets, operands, sums, types.intp, types.intp), generate

    return product


_six_rows, _two_rows, _one_row = map(_tile_product, (6, 2, 1))


def multiply_tiles(weights: Any, offsets: Any, operands: Any, rows: int, sums: Any) -> None:
    for tile in range(len(weights)):
        for row in range(0, rows - 5, 6):
            _six_rows(weights, offsets, operands, sums, tile, row)
        for row in range(rows - rows % 6, rows - 1, 2):
            _two_rows(weights, offsets, operands, sums, tile, row)
        if rows % 2:
            _one_row(weights, offsets, operands, sums, tile, rows - 1)
