"""Recurrent layers in training, with a faster LSTM for a CPU in bfloat16.

With wide inputs, torch's own runs at under half the hardware's speed. Here the input layer and the
weights' gradients are single large products, and only the recurrence is stepped.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stackner.fast.backend import packed_multiplier
from stackner.fast.jit import helper, kernel
from stackner.fast.lstm import tanh
from stackner.fast.products import F

State = tuple[Tensor, Tensor]

# With fewer, the cost of stepping from Python outweighs the gain.
_FEWEST_WEIGHTS = 750_000


def run_padded(rnn: Any, padded: Tensor, state: State | None = None) -> tuple[Tensor, Any]:
    """As `rnn(padded, state)` for `[steps, lanes, width]`, less any gradient through states."""
    if not (
        isinstance(rnn, nn.LSTM)
        and rnn.num_layers == 1
        and 4 * rnn.hidden_size * (rnn.input_size + rnn.hidden_size) >= _FEWEST_WEIGHTS
        and padded.device.type == "cpu"
        and torch.is_autocast_enabled("cpu")
        and torch.get_autocast_dtype("cpu") == torch.bfloat16
    ):
        return rnn(padded, state)
    return run_lstm(rnn, padded, state)


def run_lstm(rnn: Any, padded: Tensor, state: State | None) -> tuple[Tensor, State]:
    inputs = nn.functional.linear(padded, rnn.weight_ih_l0, rnn.bias_ih_l0 + rnn.bias_hh_l0)
    zeros = torch.zeros(1, padded.shape[1], rnn.hidden_size)
    states, cell = _Recurrence.apply(inputs, rnn.weight_hh_l0, *(state or (zeros, zeros)))
    return states, (states[-1:], cell)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, hidden: Tensor, cell: Tensor) -> State:
        steps, lanes, width = *inputs.shape[:2], weight.shape[1]
        ctx.weight = weight.bfloat16()
        ctx.states = torch.empty(steps + 1, lanes, width, dtype=torch.bfloat16)
        ctx.cells = torch.empty(steps + 1, lanes, width)
        ctx.gates = torch.empty_like(inputs)
        ctx.states[0], ctx.cells[0] = hidden[0], cell[0]
        multiply, cells = packed_multiplier(ctx.weight, lanes), ctx.cells.numpy()
        given, gates, states = _bits(inputs), _bits(ctx.gates), _bits(ctx.states)
        for step in range(steps):
            sums = _bits(multiply(ctx.states[step]))
            _step(given[step], sums, cells[step], gates[step], cells[step + 1], states[step + 1])
        ctx.mark_non_differentiable(last := ctx.cells[-1:].clone())
        return ctx.states[1:].clone(), last

    @staticmethod
    def backward(ctx: Any, from_above: Tensor, _: Tensor) -> tuple[Tensor, Tensor, None, None]:
        steps, lanes, width = from_above.shape
        multiply = packed_multiplier(ctx.weight.T.contiguous(), lanes)
        of_gates = torch.empty_like(ctx.gates)
        above, gates, out = _bits(from_above.contiguous()), _bits(ctx.gates), _bits(of_gates)
        cells, later = ctx.cells.numpy(), np.zeros((lanes, width), np.uint16)
        of_cells = np.zeros((lanes, width), F)
        for step in range(steps - 1, -1, -1):
            _step_back(
                above[step], later, gates[step], cells[step], cells[step + 1], of_cells, out[step]
            )
            if step:
                later = _bits(multiply(of_gates[step]))
        of_weight = of_gates.flatten(0, 1).T @ ctx.states[:-1].flatten(0, 1)
        return of_gates, of_weight.float(), None, None


def _bits(values: Tensor) -> np.ndarray:
    """NumPy has no bfloat16, so kernels read and write its bits."""
    return values.detach().view(torch.uint16).numpy()


@helper(forceinline=True)
def _widen(bits: np.uint16) -> np.float32:
    return np.uint32(np.uint32(bits) << 16).view(F)


@helper(forceinline=True)
def _narrow(value: np.float32) -> np.uint16:
    return np.uint16((F(value).view(np.uint32) + 0x8000) >> 16)


@kernel
def _step(
    inputs: np.ndarray,
    sums: np.ndarray,
    before: np.ndarray,
    gates: np.ndarray,
    cells: np.ndarray,
    states: np.ndarray,
) -> None:
    """Fill `gates`, `[lanes, 4 * hidden]`, then `cells` and `states`, `[lanes, hidden]`."""
    width = cells.shape[1]
    exact = np.empty((4, width), F)
    for lane in range(len(cells)):
        for gate in range(4):
            own = slice(gate * width, (gate + 1) * width)
            given, added, kept = inputs[lane, own], sums[lane, own], gates[lane, own]
            # A sigmoid is (1 + tanh(x / 2)) / 2.
            scale = F(1) if gate == 2 else F(0.5)
            for unit in range(width):
                total = _widen(given[unit]) + _widen(added[unit])
                exact[gate, unit] = F(1) - scale + scale * tanh(scale * total)
                kept[unit] = _narrow(exact[gate, unit])
        for unit in range(width):
            cell = exact[1, unit] * before[lane, unit] + exact[0, unit] * exact[2, unit]
            cells[lane, unit] = cell
            states[lane, unit] = _narrow(exact[3, unit] * tanh(cell))


@kernel
def _step_back(
    above: np.ndarray,
    later: np.ndarray,
    gates: np.ndarray,
    before: np.ndarray,
    cells: np.ndarray,
    of_cells: np.ndarray,
    of_gates: np.ndarray,
) -> None:
    """From the two gradients of a step's states to that of its gates. `of_cells` is carried."""
    width, one = cells.shape[1], F(1)
    exact, found = np.empty((4, width), F), np.empty((4, width), F)
    flat_exact, flat_found = exact.reshape(-1), found.reshape(-1)
    for lane in range(len(cells)):
        for unit in range(4 * width):
            flat_exact[unit] = _widen(gates[lane, unit])
        for unit in range(width):
            of_state = _widen(above[lane, unit]) + _widen(later[lane, unit])
            squashed, exit_ = tanh(cells[lane, unit]), exact[3, unit]
            of_cells[lane, unit] += of_state * exit_ * (one - squashed * squashed)
            found[3, unit] = of_state * squashed * exit_ * (one - exit_)
        for unit in range(width):
            entry, candidate, of_cell = exact[0, unit], exact[2, unit], of_cells[lane, unit]
            found[0, unit] = of_cell * candidate * entry * (one - entry)
            found[2, unit] = of_cell * entry * (one - candidate * candidate)
        for unit in range(width):
            forget, of_cell = exact[1, unit], of_cells[lane, unit]
            found[1, unit] = of_cell * before[lane, unit] * forget * (one - forget)
            of_cells[lane, unit] = of_cell * forget
        for unit in range(4 * width):
            of_gates[lane, unit] = _narrow(flat_found[unit])
