"""What the hardware offers, and every private torch operator that stackner calls."""

from collections.abc import Callable

import torch
from torch import Tensor

Multiply = Callable[[Tensor], Tensor]


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 products are native, and so faster than float32 ones."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return (
        device.type == "cpu"
        and _has_onednn_x86()
        and torch.cpu._is_avx512_bf16_supported()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def _has_onednn_x86() -> bool:
    capability = torch.backends.cpu.get_cpu_capability()
    return torch.backends.mkldnn.is_available() and capability in ("AVX2", "AVX512")


def has_matrix_units() -> bool:
    """Whether this is an Intel CPU with AMX, which our own kernels do not use."""
    return _has_onednn_x86() and torch.cpu._is_amx_tile_supported()


def int8_multiplier(weights: Tensor, zero_point: int) -> Multiply:
    """For int8 `[out, in]`: uint8 `[rows, in]` to the exact sums, as float32 `[rows, out]`."""
    packed = torch.ops.onednn.qlinear_prepack(weights, [256, weights.shape[1]])
    ones, zeros = torch.ones(len(weights)), torch.zeros(len(weights), dtype=torch.int64)
    operator = torch.ops.onednn.qlinear_pointwise.default
    return lambda operands: operator(
        operands, 1.0, zero_point, packed, ones, zeros, None, 1.0, 0, torch.float32, "none", [], ""
    )


def int8_matmul(left: Tensor, right: Tensor, out: Tensor) -> None:
    """Two int8 matrices, neither of them prepacked, to int32. It is exact only with VNNI."""
    torch._int_mm(left, right, out=out)


def packed_multiplier(weights: Tensor) -> Multiply:
    """For float32 or bfloat16 `[out, in]`: `[rows, in]` to `[rows, out]`, all of that type."""
    if not (_has_onednn_x86() if weights.dtype == torch.float32 else has_bfloat16(weights.device)):
        return lambda operands: torch.nn.functional.linear(operands, weights)
    packed = torch.ops.mkldnn._reorder_linear_weight(weights, 256)
    operator = torch.ops.mkldnn._linear_pointwise.default
    return lambda operands: operator(operands, packed, None, "none", [], "")
