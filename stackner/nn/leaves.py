"""Any torch network, with its linear layers swapped for the tuned products."""

import copy

import torch
from torch import Tensor, nn

from stackner.runtime.products import TunedLinear


class _Leaf(nn.Module):
    def __init__(self, linear: nn.Linear, precision: str) -> None:
        super().__init__()
        self.weight = linear.weight  # some networks read its type
        bias = torch.zeros(linear.out_features) if linear.bias is None else linear.bias
        self._tuned = TunedLinear(linear.weight, bias, [linear.in_features], precision)

    def forward(self, rows: Tensor) -> Tensor:
        flat = rows.reshape(-1, rows.shape[-1]).numpy()
        return torch.from_numpy(self._tuned([flat])).view(*rows.shape[:-1], -1)


def with_tuned_linears(network: nn.Module, precision: str) -> nn.Module:
    """A twin of `network` for prediction on a CPU. It shares all the other weights."""
    replacements: dict[int, object] = {id(weight): weight for weight in network.parameters()}
    for module in network.modules():
        if isinstance(module, nn.Linear):
            replacements[id(module)] = _Leaf(module, precision)
    return copy.deepcopy(network, replacements).eval()
