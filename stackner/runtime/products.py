"""Matrix products in float32, bfloat16 or int8.

In int8 each row of activations has its own scale and sums are exact integers, so a row's result
has the same bits whatever rows it is batched with, and whichever CPU or form multiplies it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from stackner.runtime import cpu
from stackner.runtime.jit import Bytes2, Floats1, Floats2, Ints1, helper, kernel
from stackner.runtime.vectors import (
    FLOATS,
    Vector,
    aligned,
    larger,
    largest,
    load,
    only_compiled,
    padded,
    rounded_up,
    spread,
    store,
    store_bfloat16,
    store_float32,
)

F = np.float32
Affine = tuple[np.ndarray, np.ndarray]  # a linear layer's `[out, in]` weight and `[out]` bias

# The kinds of matrix. INT16 weights multiply float32 operands.
INT8, BFLOAT16, FLOAT32, INT16 = range(4)
_KINDS = {"int8": INT8, "bfloat16": BFLOAT16, "float32": FLOAT32, "int16": INT16}
# A step of a product reads four bytes of each row's operands, which are this many inputs.
_INPUTS_PER_STEP = {INT8: 4, BFLOAT16: 2, FLOAT32: 1, INT16: 1}
PANELS_AT_ONCE = 4
ZERO_POINT = 128  # the byte that stands for zero in unsigned operands

# Enough to repay fetching the weights, and few enough that the operands stay in the cache.
ROWS_AT_ONCE = 96
# float32 holds every sum of this many int8 products exactly.
_EXACT_INPUTS = 1024


def has_int8() -> bool:
    """Whether int8 products are fast on this CPU. They are right on any."""
    return cpu.has("avx2") or cpu.has("dotprod")


class Matrix(NamedTuple):
    """An `[out, in]` matrix, cut into panels of 16 outputs that are read from end to end."""

    kind: int
    outputs: int  # before they were made up to whole tiles
    steps: int
    weights: Bytes2  # [panels, steps x 16 outputs x the weights of a step]
    scales: Floats1  # [outputs]
    offsets: Annotated[np.ndarray, np.int32, 1]  # [outputs]: what cancels the operands' zero point


def packed(matrix: np.ndarray, precision: str, scales: np.ndarray | None = None) -> Matrix:
    """From floats, or from int8 values and their `scales`."""
    kind = _KINDS[precision]
    if kind == BFLOAT16 and not cpu.has("avx512bf16"):
        kind = FLOAT32  # which is then the faster
    per_step, wanted = _INPUTS_PER_STEP[kind], len(matrix)
    outputs = rounded_up(len(matrix), PANELS_AT_ONCE * FLOATS)
    inputs = rounded_up(max(matrix.shape[1], FLOATS), per_step)
    if matrix.shape != (outputs, inputs):
        matrix = padded(matrix, outputs, inputs)
    if scales is None:
        matrix, scales = narrowed(np.asarray(matrix, F), kind)
    by_step = np.ascontiguousarray(matrix).view(np.int16 if kind == INT16 else np.int32)
    panels = by_step.reshape(outputs // FLOATS, FLOATS, -1).swapaxes(1, 2)
    weights = padded(panels, *panels.shape).reshape(len(panels), -1).view(np.uint8)
    sums = matrix.sum(1, dtype=np.int32) if kind == INT8 else np.zeros(outputs, np.int32)
    return Matrix(
        kind, wanted, inputs // per_step, weights, padded(scales, outputs), sums * -ZERO_POINT
    )


def narrowed(matrix: np.ndarray, kind: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights as they are stored, and a scale for each output."""
    if kind in (FLOAT32, BFLOAT16):
        return _bfloat16_bits(matrix) if kind == BFLOAT16 else matrix, np.ones(len(matrix), F)
    peaks = _peaks(matrix)
    if kind == INT8:
        # Without VNNI, x86 adds each two adjacent products in 16 bits. Operands reach 255, so
        # two adjacent weights of one sign may add up to 128 at most.
        peaks = np.maximum(peaks, _peaks(matrix[:, 0::2] + matrix[:, 1::2]))
    dtype = np.int8 if kind == INT8 else np.int16
    scales = peaks / F(np.iinfo(dtype).max)
    scaled = matrix / scales[:, None]
    return np.rint(scaled, out=scaled).astype(dtype), scales


def _peaks(rows: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(np.abs(rows), 1, initial=F(1e-30))


def _bfloat16_bits(values: np.ndarray) -> np.ndarray:
    return ((values.view(np.uint32) + np.uint32(0x8000)) >> 16).astype(np.uint16)


def _from_bfloat16(bits: np.ndarray) -> np.ndarray:
    return (bits.astype(np.uint32) << 16).view(F)


def numpy_product(matrix: Matrix) -> Callable[[np.ndarray], np.ndarray]:
    """The NumPy form of `write_operand` and `multiply`: `[rows, in]` to `[rows, outputs]`."""
    panels = matrix.weights.view(np.int16 if matrix.kind == INT16 else np.int32)
    stored = panels.reshape(len(panels), -1, FLOATS).swapaxes(1, 2).reshape(-1, matrix.steps)
    dtype = {INT8: np.int8, BFLOAT16: np.uint16, FLOAT32: F, INT16: np.int16}[matrix.kind]
    stored = np.ascontiguousarray(stored[: matrix.outputs]).view(dtype)
    scales = matrix.scales[: matrix.outputs]
    weights = (_from_bfloat16(stored) if matrix.kind == BFLOAT16 else np.asarray(stored, F)).T

    def product(rows: np.ndarray) -> np.ndarray:
        used = weights[: rows.shape[1]]
        if matrix.kind != INT8:
            operands = _from_bfloat16(_bfloat16_bits(rows)) if matrix.kind == BFLOAT16 else rows
            return operands @ used * scales
        peaks = _peaks(rows)[:, None]
        operands = np.floor(levels(rows, F(127) / peaks)) - F(ZERO_POINT)
        if len(used) <= _EXACT_INPUTS:
            sums = operands @ used
        else:
            cuts = [slice(at, at + _EXACT_INPUTS) for at in range(0, len(used), _EXACT_INPUTS)]
            sums = np.sum([operands[:, cut] @ used[cut] for cut in cuts], 0, float).astype(F)
        sums *= scales
        sums *= peaks / F(127)
        return sums

    return product


class Operands(NamedTuple):
    """Room for some rows on their way into `multiply`."""

    values: Bytes2  # [rows, bytes]
    scales: Floats1  # [rows]
    entries: Ints1  # [rows]: the row of the addends that each one's products are added to

    @classmethod
    def room(cls, matrix: Matrix, rows: int) -> Operands:
        """For that many rows, or as many as are multiplied at once."""
        rows = max(1, min(rows, ROWS_AT_ONCE))
        # An odd number of cache lines, so that the rows do not compete for the same cache sets.
        values = np.zeros((rows, rounded_up(4 * matrix.steps, 128) + 64), np.uint8)
        return cls(values, np.zeros(rows, F), np.zeros(rows, np.int64))


def multiply(
    matrix: Matrix,
    operands: np.ndarray,
    row_scales: np.ndarray,
    rows: int,
    addends: np.ndarray,
    entries: np.ndarray,
    panel: int,
    panels: int,
    stride: int,
    out: np.ndarray,
    column: int,
) -> None:
    """Multiply the first `rows` operands by up to four `panels`: from `panel`, `stride` apart.

    Each row's results are added to the same outputs of `addends[entries[row]]`, and written side
    by side in `out[row]`, from `column`. `tiles.py` generates the code.
    """
    only_compiled(
        matrix, operands, row_scales, rows, addends, entries, panel, panels, stride, out, column
    )


@helper
def levels(values: Vector, factor: Any) -> Vector:
    """Floats whose whole parts are the unsigned bytes that stand for `values`."""
    return values * factor + F(ZERO_POINT + 0.5)


@helper
def quantize_row(values: np.ndarray, row: int, operands: np.ndarray, to: int) -> np.float32:
    """Store `values[row]`, of 16 columns or more, in `operands[to]`. Returns the scale."""
    last, peaks = values.shape[1] - FLOATS, spread(F(1e-30))
    for column in range(0, values.shape[1], FLOATS):  # the last vector may overlap the one before
        peaks = larger(abs(load(values, row, min(column, last))), peaks)
    peak = largest(peaks)
    factor = F(127) / peak
    for column in range(0, values.shape[1], FLOATS):
        at = min(column, last)
        store(operands, to, at, levels(load(values, row, at), factor))
    return peak / F(127)


@helper
def write_operand(
    kind: int, values: np.ndarray, row: int, operands: np.ndarray, to: int
) -> np.float32:
    """Store `values[row]` as `operands[to]`, for that kind of matrix. Returns its scale."""
    if kind == INT8:
        return quantize_row(values, row, operands, to)
    for column in range(0, values.shape[1], FLOATS):
        at = min(column, values.shape[1] - FLOATS)
        if kind == BFLOAT16:
            store_bfloat16(operands, to, 2 * at, load(values, row, at))
        else:
            store_float32(operands, to, 4 * at, load(values, row, at))
    return F(1)


@helper
def multiply_all(
    matrix: Matrix, room: Operands, rows: int, addends: np.ndarray, out: np.ndarray
) -> None:
    """`multiply` by every panel."""
    (operands, scales, entries), panels = room, -(-matrix.outputs // FLOATS)
    for panel in range(0, panels, PANELS_AT_ONCE):
        count = min(PANELS_AT_ONCE, panels - panel)
        multiply(
            matrix, operands, scales, rows, addends, entries, panel, count, 1, out, FLOATS * panel
        )


def _add_product_in_numpy(
    matrix: Matrix, rows: np.ndarray, addends: np.ndarray, out: np.ndarray, _: Operands
) -> None:
    used = np.s_[:, : matrix.outputs]
    np.add(addends[used], numpy_product(matrix)(rows), out=out[used])


@kernel(_add_product_in_numpy)
def _add_product(
    matrix: Matrix, rows: Floats2, addends: Floats2, out: Floats2, room: Operands
) -> None:
    """`out = addends + rows @ matrix.T`, where `addends` is `out` itself or a single row."""
    operands, scales, entries = room
    for first in range(0, len(rows), len(entries)):
        count = min(len(entries), len(rows) - first)
        for row in range(count):
            scales[row] = write_operand(matrix.kind, rows, first + row, operands, row)
            entries[row] = min(first + row, len(addends) - 1)
        multiply_all(matrix, room, count, addends, out[first:])


class TunedLinear:
    """An affine map whose input arrives as blocks of columns, `[rows, width]` each.

    Each block is quantised on its own: word vectors are far larger than LSTM states.
    """

    def __init__(
        self, weight: np.ndarray, bias: np.ndarray, widths: Sequence[int], precision: str
    ) -> None:
        if weight.shape != (len(bias), sum(widths)):
            raise ValueError(f"Weights of shape {weight.shape} do not fit their layer.")
        blocks = np.split(weight, np.cumsum(widths)[:-1], 1)
        self.matrices = [packed(block, precision) for block in blocks]
        self.bias = padded(np.asarray(bias, F)[None], 1, len(self.matrices[0].scales))
        self._widths = list(widths)

    def __call__(self, blocks: Sequence[np.ndarray]) -> np.ndarray:
        count, addends = len(blocks[0]), self.bias
        out = aligned((count, addends.shape[1]))
        for matrix, rows in zip(self.matrices, self.checked(blocks), strict=True):
            _add_product(matrix, rows, addends, out, Operands.room(matrix, count))
            addends = out
        return np.ascontiguousarray(out[:, : self.matrices[0].outputs])

    def checked(self, blocks: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """The blocks as kernels read them."""
        count = len(blocks[0])
        for width, block in zip(self._widths, blocks, strict=True):
            if block.shape != (count, width):
                raise ValueError(f"Expected vectors of shape {(count, width)}, not {block.shape}.")
            rows = np.ascontiguousarray(block, F)
            yield rows if width >= FLOATS else padded(rows, count, FLOATS)
