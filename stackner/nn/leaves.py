"""Any torch network, with its linear layers swapped for the tuned products."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from stackner.nn import backend
from stackner.runtime.products import INT8, ZERO_POINT, Affine, TunedLinear, levels, narrowed
from stackner.runtime.vectors import rounded_up


def affine(linear: nn.Linear) -> Affine:
    bias = torch.zeros(linear.out_features) if linear.bias is None else linear.bias
    return linear.weight.detach().float().numpy(), bias.detach().float().numpy()


class _Leaf(nn.Module):
    def __init__(self, linear: nn.Linear, precision: str) -> None:
        super().__init__()
        self.weight = linear.weight  # some networks read its type
        self._multiply = _multiplier(*affine(linear), precision)

    def forward(self, rows: Tensor) -> Tensor:
        return self._multiply(rows.reshape(-1, rows.shape[-1])).view(*rows.shape[:-1], -1)


def _multiplier(weight: np.ndarray, bias: np.ndarray, precision: str) -> Callable[[Tensor], Tensor]:
    """oneDNN shares a product between cores, but in int8 it only wins with Intel's matrix units."""
    added = torch.from_numpy(bias)
    if precision != "int8":
        dtype = getattr(torch, precision)
        multiply = backend.packed_multiplier(torch.from_numpy(weight).to(dtype))
        return lambda rows: _in_few_shapes(multiply, rows.to(dtype)).float().add_(added)
    if weight.shape[1] % 4 or not backend.has_matrix_units():
        tuned = TunedLinear(weight, bias, [weight.shape[1]], precision)
        return lambda rows: torch.from_numpy(tuned([rows.numpy()]))
    values, scales = map(torch.from_numpy, narrowed(weight, INT8))
    multiply = backend.int8_multiplier(values, ZERO_POINT)

    def in_int8(rows: Tensor) -> Tensor:
        peaks = torch.maximum(rows.amax(1), -rows.amin(1)).clamp_(min=1e-30)[:, None]
        sums = _in_few_shapes(multiply, levels(rows, torch.div(127, peaks)).to(torch.uint8))
        return sums.mul_(scales).mul_(peaks / 127).add_(added)

    return in_int8


def _in_few_shapes(multiply: backend.Multiply, operands: Tensor) -> Tensor:
    """oneDNN generates code for each new shape, so row counts come from a short list."""
    rows = len(operands)
    unit = 1 if rows < 8 else max(8, 1 << max(0, rows.bit_length() - 5))
    if spare := rounded_up(rows, unit) - rows:
        operands = nn.functional.pad(operands, (0, 0, 0, spare))
    return multiply(operands)[:rows]


def with_tuned_linears(network: nn.Module, precision: str) -> nn.Module:
    """A twin of `network` for prediction on a CPU. It shares all the other weights."""
    replacements: dict[int, object] = {id(weight): weight for weight in network.parameters()}
    for module in network.modules():
        if isinstance(module, nn.Linear):
            replacements[id(module)] = _Leaf(module, precision)
    return copy.deepcopy(network, replacements).eval()
