"""Any torch network, with its linear layers swapped for the tuned products."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from stackner.nn.backend import packed_multiplier
from stackner.runtime.lstm import Affine, LSTMWeights
from stackner.runtime.products import TunedLinear


def affine(linear: nn.Linear) -> Affine:
    bias = torch.zeros(linear.out_features) if linear.bias is None else linear.bias
    return linear.weight.detach().float().numpy(), bias.detach().float().numpy()


def lstm_weights(rnn: nn.Module) -> list[LSTMWeights]:
    """One for each layer."""
    arrays: dict[str, np.ndarray] = {name: each.numpy() for name, each in rnn.state_dict().items()}
    return [LSTMWeights.named(arrays, "", layer) for layer in range(len(arrays) // 4)]


class _Leaf(nn.Module):
    def __init__(self, linear: nn.Linear, precision: str) -> None:
        super().__init__()
        self.weight = linear.weight  # some networks read its type
        weight, bias = affine(linear)
        if precision == "int8":
            tuned = TunedLinear(weight, bias, [linear.in_features], precision)
            self._apply_to = lambda rows: torch.from_numpy(tuned([rows.numpy()]))
        else:
            dtype, added = getattr(torch, precision), torch.from_numpy(bias)
            multiply = packed_multiplier(torch.from_numpy(weight).to(dtype))
            self._apply_to = lambda rows: multiply(rows.to(dtype)) + added

    def forward(self, rows: Tensor) -> Tensor:
        return self._apply_to(rows.reshape(-1, rows.shape[-1])).view(*rows.shape[:-1], -1)


def with_tuned_linears(network: nn.Module, precision: str) -> nn.Module:
    """A twin of `network` for prediction on a CPU. It shares all the other weights."""
    replacements: dict[int, object] = {id(weight): weight for weight in network.parameters()}
    for module in network.modules():
        if isinstance(module, nn.Linear):
            replacements[id(module)] = _Leaf(module, precision)
    return copy.deepcopy(network, replacements).eval()
