"""Matrix products in float32, bfloat16 or int8.

In int8 each row of activations has its own scale and sums are exact integers, so a row's result
has the same bits whatever rows it is batched with, and whichever routine multiplies it.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from stackner.runtime.jit import each, helper, is_interpreted, kernel

F = np.float32
_ZERO_POINT = 128
_TILE_COLUMNS = 64
# Enough to hide the cost of a call, and few enough that the sums stay in the cache.
_ROWS_AT_ONCE = 256


def has_int8() -> bool:
    """Whether int8 products are fast on this CPU."""
    return bool(np._core._multiarray_umath.__cpu_features__.get("AVX2"))


class Inline(NamedTuple):
    """A matrix as `multiply_inline` reads it."""

    weights: np.ndarray
    offsets: np.ndarray


class Product:
    """Multiplies rows by one `[out, in]` matrix. The true result is sums x `scales` x row scale."""

    def __init__(self, matrix: np.ndarray, precision: str) -> None:
        """A matrix that is already int8 is taken as it is."""
        self.precision, self.scales = precision, np.ones(len(matrix), F)
        if precision == "int8":
            matrix = np.pad(matrix, [(0, 0), (0, -matrix.shape[1] % 4)])
        self.weights = np.array(matrix, np.int8 if matrix.dtype == np.int8 else F, order="C")
        if precision == "int8" and matrix.dtype != np.int8:
            self.weights, self.scales = _quantize_weights(self.weights)

    @cached_property
    def inline(self) -> Inline:
        weights = self.weights
        if self.precision != "int8":
            return Inline(weights, np.zeros(len(weights), F))
        from stackner.runtime.vnni import cpu_has  # it imports numba

        if has_vnni := cpu_has("avx512vnni"):
            weights = np.pad(weights, [(0, -len(weights) % _TILE_COLUMNS), (0, 0)])
        offsets = weights.sum(1, dtype=np.int32) * np.int32(_ZERO_POINT)
        if has_vnni:
            fours = weights.view(np.int32).reshape(len(weights) // _TILE_COLUMNS, _TILE_COLUMNS, -1)
            weights = fours.swapaxes(1, 2).copy().view(np.int8)
        return Inline(weights, offsets)

    def is_inline(self, rows: int) -> bool:
        return not is_interpreted() and (self.precision == "int8" or rows <= 3)

    def zero_operands(self, rows: int) -> np.ndarray:
        """`[rows, in]`, in the form that `multiply` reads."""
        shape = (rows, self.weights.shape[1])
        if self.precision == "int8":
            return np.full(shape, _ZERO_POINT, np.uint8)
        return np.zeros(shape, F)

    def multiply(self, operands: np.ndarray, rows: int) -> np.ndarray:
        """The sums for the first `rows` operands: `[rows, out or a few more]`."""
        if self.is_inline(rows):
            sums = np.empty((rows, len(self.inline.offsets)), F)
            _multiply_inline(*self.inline, operands, rows, sums)
            return sums
        if self.precision == "int8":
            return ((operands[:rows].astype(float) - _ZERO_POINT) @ self.weights.T).astype(F)
        return operands[:rows] @ self.weights.T


def _quantize_weights(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int8 weights and a scale per output, the finest at which no CPU can overflow.

    Without VNNI, x86 adds each two adjacent products in 16 bits. Operands reach 255, so two
    adjacent weights of one sign may add up to 128 at most.
    """
    paired = matrix.shape[1] // 2 * 2
    pair_sums = matrix[:, 0:paired:2] + matrix[:, 1:paired:2]
    largest = np.maximum(np.abs(matrix).max(1), np.abs(pair_sums).max(1, initial=0))
    scales = np.maximum(largest, F(1e-30)) / F(127)
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales


def _by_tiles(weights: Any, *_: Any) -> Any:
    from stackner.runtime.vnni import multiply_tiles

    return multiply_tiles if weights.ndim == 3 else None


@helper(fastmath={"reassoc", "contract"}, instead=_by_tiles)
def multiply_inline(
    weights: np.ndarray, offsets: np.ndarray, operands: np.ndarray, rows: int, sums: np.ndarray
) -> None:
    """Four outputs at a time, to share each load. `offsets` also sets the type of the sums."""
    cast, last = offsets.dtype.type, len(weights) - 1
    for first in range(0, len(weights), 4):
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        for row in range(rows):
            a = b = c = d = cast(0)
            for column in range(weights.shape[1]):
                operand = cast(operands[row, column])
                a = cast(a + cast(weights[first, column]) * operand)
                b = cast(b + cast(weights[second, column]) * operand)
                c = cast(c + cast(weights[third, column]) * operand)
                d = cast(d + cast(weights[fourth, column]) * operand)
            sums[row, first] = a - offsets[first]
            sums[row, second] = b - offsets[second]
            sums[row, third] = c - offsets[third]
            sums[row, fourth] = d - offsets[fourth]


@kernel
def _multiply_inline(
    weights: np.ndarray, offsets: np.ndarray, operands: np.ndarray, rows: int, sums: np.ndarray
) -> None:
    multiply_inline(weights, offsets, operands, rows, sums)


@helper(inline="always")
def write_operand(values: np.ndarray, row: int, operands: np.ndarray, to: int) -> np.float32:
    """Store `values[row]` as `operands[to]`, quantised if those are bytes. Returns the scale."""
    width = values.shape[1]
    if operands.itemsize > 1:
        for column in each(width):
            operands[to, column] = values[row, column]
        return F(1)
    peak = max(largest_magnitude(values, row), F(1e-30))
    factor = F(127) / peak
    for column in each(width):
        operands[to, column] = np.int32(values[row, column] * factor + F(_ZERO_POINT + 0.5))
    return peak / F(127)


@helper()
def largest_magnitude(values: np.ndarray, row: int) -> np.float32:
    # Without their signs, floats order as their bits do, and a maximum of integers vectorises.
    bits, peak = values.view(np.int32), np.int32(0)
    for column in range(bits.shape[1]):
        peak = max(peak, np.int32(bits[row, column] & 0x7FFFFFFF))
    return np.int32(peak).view(F)


@kernel
def _write_operands(values: np.ndarray, operands: np.ndarray, row_scales: np.ndarray) -> None:
    for row in range(len(values)):
        row_scales[row] = write_operand(values, row, operands, row)


@kernel
def _add_scaled(
    sums: np.ndarray, scales: np.ndarray, row_scales: np.ndarray, bias: np.ndarray, out: np.ndarray
) -> None:
    """Add the true products to `bias` or, if that is empty, to `out` itself."""
    for row in range(len(out)):
        row_scale = row_scales[row]
        if len(bias):
            for column in each(out.shape[1]):
                out[row, column] = bias[column] + sums[row, column] * scales[column] * row_scale
        else:
            for column in each(out.shape[1]):
                out[row, column] += sums[row, column] * scales[column] * row_scale


class TunedLinear:
    """An affine map whose input arrives as blocks of columns, `[rows, width]` each.

    Each block is quantised on its own: word vectors are far larger than LSTM states.
    """

    def __init__(
        self, weight: np.ndarray, bias: np.ndarray, widths: Sequence[int], precision: str
    ) -> None:
        blocks = np.split(weight, np.cumsum(widths)[:-1], 1)
        self._products = [Product(block, precision) for block in blocks]
        self._bias = bias.astype(F)

    def __call__(self, blocks: Sequence[np.ndarray]) -> np.ndarray:
        out = np.empty((len(blocks[0]), len(self._bias)), F)
        for start in range(0, len(out), _ROWS_AT_ONCE):
            piece = out[start : start + _ROWS_AT_ONCE]
            rows, row_scales, bias = len(piece), np.empty(len(piece), F), self._bias
            for product, block in zip(self._products, blocks, strict=True):
                operands = product.zero_operands(rows)
                _write_operands(
                    np.ascontiguousarray(block[start : start + rows], F), operands, row_scales
                )
                _add_scaled(
                    product.multiply(operands, rows), product.scales, row_scales, bias, piece
                )
                bias = bias[:0]
        return out
