"""Mixed precision on a CPU with VNNI: large products in int8, which is twice bfloat16's speed.

Both factors are scaled afresh along the axis that is summed over, and weights stay in float32.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stackner.nn.backend import int8_matmul
from stackner.runtime.jit import kernel
from stackner.runtime.products import F, largest_magnitude

# In a narrower layer, or a smaller product, quantising takes longer than it saves.
_NARROWEST, _FEWEST_ROWS = 256, 128
# Beside a value this many times the typical one, int8 would round the others by about 3%.
_MOST_UNEVEN = 12


def trains_in_int8(weight: Tensor) -> bool:
    if not (
        weight.device.type == "cpu"
        and torch.is_autocast_enabled("cpu")
        and torch.get_autocast_dtype("cpu") == torch.bfloat16
    ):
        return False
    from stackner.runtime.vnni import cpu_has  # it imports numba

    return cpu_has("avx512vnni")


def linear(rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """As torch's, for `[rows, in]`."""
    if min(weight.shape) >= _NARROWEST and trains_in_int8(weight):
        return _Linear.apply(rows, weight, bias)
    return nn.functional.linear(rows, weight, bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(rows, weight)
        if rows.abs().amax(1).mean() > _MOST_UNEVEN * rows.square().mean().sqrt():
            return nn.functional.linear(rows, weight, bias).float()
        return product(rows, weight.T).add_(bias)

    @staticmethod
    def backward(ctx: Any, from_above: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), (for_rows, for_weight, _) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            product(from_above, weight) if for_rows else None,
            product(from_above.T, rows) if for_weight else None,
            from_above.sum(0),
        )


def product(left: Tensor, right: Tensor) -> Tensor:
    """Nearly `left @ right`, in float32."""
    if min(len(left), right.shape[1]) < _FEWEST_ROWS:
        return (left.float() @ right.float()).float()
    (lefts, left_scales), (rights, right_scales) = quantized(left), quantized(right.T)
    # NumPy asks for huge pages, which spares most of the page faults.
    sums = np.empty((len(lefts), len(rights)), np.int32)
    int8_matmul(lefts, rights.T, torch.from_numpy(sums))
    _rescale(sums, left_scales, right_scales)
    return torch.from_numpy(sums.view(F))


def quantized(matrix: Tensor) -> tuple[Tensor, np.ndarray]:
    """int8 values and a scale for each row. A transposed matrix is read as it lies in memory."""
    matrix, scales = matrix.detach().float(), np.empty(len(matrix), F)
    is_transposed = not matrix.is_contiguous()
    stored = (matrix.T if is_transposed else matrix).contiguous().numpy()
    values = np.empty(stored.shape, np.int8)
    (_quantize_columns if is_transposed else _quantize_rows)(stored, values, scales)
    return torch.from_numpy(values.T if is_transposed else values), scales


@kernel
def _quantize_rows(matrix: np.ndarray, values: np.ndarray, scales: np.ndarray) -> None:
    for row in range(len(matrix)):
        scales[row] = max(largest_magnitude(matrix, row), F(1e-30)) / F(127)
        factor = F(1) / scales[row]
        for column in range(matrix.shape[1]):
            values[row, column] = np.int32(np.rint(matrix[row, column] * factor))


@kernel
def _quantize_columns(matrix: np.ndarray, values: np.ndarray, scales: np.ndarray) -> None:
    bits, peaks = matrix.view(np.int32), np.full(len(scales), F(1e-30)).view(np.int32)
    for row in range(len(matrix)):
        for column in range(len(scales)):
            peaks[column] = max(peaks[column], np.int32(bits[row, column] & 0x7FFFFFFF))
    scales[:] = peaks.view(F) / F(127)
    factors = F(1) / scales
    for row in range(len(matrix)):
        for column in range(len(scales)):
            values[row, column] = np.int32(np.rint(matrix[row, column] * factors[column]))


@kernel
def _rescale(sums: np.ndarray, row_scales: np.ndarray, column_scales: np.ndarray) -> None:
    """Overwrite the int32 sums with the bits of their float32 values."""
    for row in range(len(sums)):
        row_scale = row_scales[row]
        for column in range(sums.shape[1]):
            value = F(sums[row, column]) * row_scale * column_scales[column]
            sums[row, column] = F(value).view(np.int32)
