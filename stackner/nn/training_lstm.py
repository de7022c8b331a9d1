"""An LSTM for training in int8 on a CPU: no padding, and no Python between steps.

Sequences are lanes, as in `lstm.py`.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from stackner.nn.training_products import linear, product, quantized, trains_in_int8
from stackner.runtime.jit import kernel
from stackner.runtime.lstm import tanh
from stackner.runtime.products import F, Product, multiply_inline, write_operand
from stackner.runtime.threads import map_in_threads, worker_count

State = tuple[Tensor, Tensor]

_LANES_AT_ONCE = 48
# A thread repays its start only with this many multiplications to do.
_LEAST_SHARED_WORK = 500_000_000


def can_train_fast(rnn: nn.RNNBase) -> bool:
    """Whether `run_lstm` applies: to one LSTM layer, inside mixed precision."""
    is_plain = isinstance(rnn, nn.LSTM) and rnn.num_layers == 1
    return is_plain and trains_in_int8(next(rnn.parameters()))


class Paths(NamedTuple):
    """Which positions each lane reads."""

    firsts: np.ndarray  # [lanes]
    lengths: np.ndarray  # [lanes]
    stride: int


def run_lstm(
    rnn: Any, rows: Tensor, entries: np.ndarray | None, paths: Paths, state: State | None = None
) -> tuple[Tensor, State]:
    """`[positions, hidden]` states, and each lane's last state, through which no gradient flows.

    A position's input is its own of `rows` or, with `entries`, the row that its entry names.
    """
    table = linear(rows, rnn.weight_ih_l0, rnn.bias_ih_l0 + rnn.bias_hh_l0).float()
    shape = (len(paths.lengths), rnn.hidden_size)
    hidden, cell = (each.reshape(shape).float() for each in state or torch.zeros(2, *shape))
    states, *last = _Recurrence.apply(table, rnn.weight_hh_l0, entries, paths, hidden, cell)
    return states, (last[0][None], last[1][None])


class _Tape(NamedTuple):
    """What the backward pass needs of each position."""

    gates: np.ndarray  # [positions, 4 * hidden]; the backward pass leaves their gradient here
    earlier: np.ndarray  # [positions, hidden]: the state one step before
    earlier_cells: np.ndarray  # [positions, hidden]


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        table: Tensor,
        weight: Tensor,
        entries: np.ndarray | None,
        paths: Paths,
        hidden: Tensor,
        cell: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        shape = (int(paths.lengths.sum()), weight.shape[1])
        rounded, scales = quantized(weight)
        gates = np.empty((shape[0], len(weight)), F)
        tape = _Tape(gates, np.empty(shape, F), np.empty(shape, F))
        states, last = np.empty(shape, F), (hidden.clone(), cell.clone())
        groups = _lane_groups(paths.lengths, weight.numel())
        inputs = table.detach().numpy(), np.arange(shape[0]) if entries is None else entries
        fixed = (*Product(rounded.numpy(), "int8").inline[:2], scales, paths, tape, *inputs, states)
        carried = [each.numpy() for each in last]
        _on_cores(lambda lanes: _forward(lanes, *fixed, *carried), groups)
        ctx.needs = rounded, scales, paths, tape, groups, entries, table.shape
        ctx.mark_non_differentiable(*last)
        return torch.from_numpy(states), *last

    @staticmethod
    def backward(ctx: Any, from_above: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        rounded, scales, paths, tape, groups, entries, table_shape = vars(ctx).pop("needs")
        transposed = Product(rounded.T.numpy(), "int8")
        fixed = (*transposed.inline[:2], scales, paths, tape, from_above.contiguous().numpy())
        _on_cores(lambda lanes: _backward(lanes, *fixed), groups)
        of_table = of_gates = torch.from_numpy(tape.gates)
        if entries is not None:
            of_table = torch.zeros(table_shape)
            _add_rows(tape.gates, entries, of_table.numpy())
        return (
            of_table,
            product(of_gates.T, torch.from_numpy(tape.earlier)),
            None,
            None,
            None,
            None,
        )


def _lane_groups(lengths: np.ndarray, weights: int) -> list[list[np.ndarray]]:
    """For each core, groups of lanes that fit its cache. Each group has its longest first."""
    order = np.argsort(-lengths, kind="stable")
    cores = min(worker_count(), len(order), 1 + int(lengths.sum()) * weights // _LEAST_SHARED_WORK)
    shares = [order[core::cores].copy() for core in range(cores)]
    return [np.array_split(share, -(-len(share) // _LANES_AT_ONCE)) for share in shares]


def _on_cores(run: Any, groups: list[list[np.ndarray]]) -> None:
    map_in_threads(lambda share: list(map(run, share)), groups)


@kernel
def _forward(
    lanes: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    scales: np.ndarray,
    paths: Paths,
    tape: _Tape,
    table: np.ndarray,
    entries: np.ndarray,
    states: np.ndarray,
    hidden: np.ndarray,
    cells: np.ndarray,
) -> None:
    """Fill `tape` and `states`. `hidden` and `cells`, `[lanes, hidden]`, are carried in place."""
    running, width = len(lanes), cells.shape[1]
    operands = np.zeros((running, -(-width // 4) * 4), np.uint8)
    row_scales, sums = np.empty(running, F), np.empty((running, len(offsets)), F)
    for step in range(paths.lengths[lanes[0]]):
        while paths.lengths[lanes[running - 1]] <= step:
            running -= 1
        for row in range(running):
            row_scales[row] = write_operand(hidden, lanes[row], operands, row)
        multiply_inline(weights, offsets, operands, running, sums)
        for row in range(running):
            lane, row_scale = lanes[row], row_scales[row]
            position = paths.firsts[lane] + step * paths.stride
            exact = tape.gates[position].reshape(4, width)
            for gate in range(4):
                own = slice(gate * width, (gate + 1) * width)
                given = table[entries[position], own]
                added, own_scales = sums[row, own], scales[own]
                # A sigmoid is (1 + tanh(x / 2)) / 2.
                half = F(1) if gate == 2 else F(0.5)
                for unit in range(width):
                    total = given[unit] + added[unit] * own_scales[unit] * row_scale
                    exact[gate, unit] = F(1) - half + half * tanh(half * total)
            for unit in range(width):
                tape.earlier[position, unit] = hidden[lane, unit]
                tape.earlier_cells[position, unit] = cells[lane, unit]
            for unit in range(width):
                cell = exact[1, unit] * cells[lane, unit] + exact[0, unit] * exact[2, unit]
                cells[lane, unit] = cell
            for unit in range(width):
                hidden[lane, unit] = exact[3, unit] * tanh(cells[lane, unit])
            for unit in range(width):
                states[position, unit] = hidden[lane, unit]


@kernel
def _backward(
    lanes: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    scales: np.ndarray,
    paths: Paths,
    tape: _Tape,
    from_above: np.ndarray,
) -> None:
    """Replace the tape's gates with their gradient. `scales` belong to the weights' inputs."""
    count, width, one = len(lanes), from_above.shape[1], F(1)
    operands = np.zeros((count, 4 * width), np.uint8)
    row_scales, sums = np.zeros(count, F), np.zeros((count, len(offsets)), F)
    of_cells, found = np.zeros((count, width), F), np.empty((4, width), F)
    flat_found = found.reshape(1, -1)
    running = 0
    for step in range(paths.lengths[lanes[0]] - 1, -1, -1):
        multiply_inline(weights, offsets, operands, running, sums)
        while running < count and paths.lengths[lanes[running]] > step:
            running += 1
        for row in range(running):
            position, row_scale = paths.firsts[lanes[row]] + step * paths.stride, row_scales[row]
            gates, before, of_cell = (
                tape.gates[position],
                tape.earlier_cells[position],
                of_cells[row],
            )
            exact = gates.reshape(4, width)
            for unit in range(width):
                found[0, unit] = tanh(
                    exact[1, unit] * before[unit] + exact[0, unit] * exact[2, unit]
                )
            for unit in range(width):
                of_state = from_above[position, unit] + sums[row, unit] * row_scale
                squashed, exit_ = found[0, unit], exact[3, unit]
                of_cell[unit] += of_state * exit_ * (one - squashed * squashed)
                found[3, unit] = of_state * squashed * exit_ * (one - exit_)
            for unit in range(width):
                entry, candidate = exact[0, unit], exact[2, unit]
                found[0, unit] = of_cell[unit] * candidate * entry * (one - entry)
                found[2, unit] = of_cell[unit] * entry * (one - candidate * candidate)
            for unit in range(width):
                forget = exact[1, unit]
                found[1, unit] = of_cell[unit] * before[unit] * forget * (one - forget)
                of_cell[unit] *= forget
            for unit in range(4 * width):
                gates[unit] = flat_found[0, unit]
                flat_found[0, unit] *= scales[unit]
            row_scales[row] = write_operand(flat_found, 0, operands, row)


@kernel
def _add_rows(rows: np.ndarray, entries: np.ndarray, totals: np.ndarray) -> None:
    for position, entry in enumerate(entries):
        for unit in range(rows.shape[1]):
            totals[entry, unit] += rows[position, unit]
