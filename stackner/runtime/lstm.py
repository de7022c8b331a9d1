"""LSTMs for prediction: no padding, input layers folded into a table, gates in one pass.

Sequences are lanes, longest first, so the lanes still running at any step are the first ones.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stackner.runtime.jit import each, helper, kernel
from stackner.runtime.products import F, Product, TunedLinear, multiply_inline, write_operand

_LANES_AT_ONCE = 48


Affine = tuple[np.ndarray, np.ndarray]  # a linear layer's `[out, in]` weight and `[out]` bias


class LSTMWeights(NamedTuple):
    """One layer in one direction, laid out as torch does: input, forget, cell and output gates."""

    weight_ih: np.ndarray  # [4 * hidden, in]
    weight_hh: np.ndarray  # [4 * hidden, hidden]
    bias_ih: np.ndarray  # [4 * hidden]
    bias_hh: np.ndarray  # [4 * hidden]

    @classmethod
    def named(cls, arrays: Mapping[str, np.ndarray], prefix: str, layer: int = 0) -> "LSTMWeights":
        return cls(*(arrays[f"{prefix}{name}_l{layer}"] for name in cls._fields))


class Lanes(NamedTuple):
    """One run over a batch. Positions count through all sequences, laid end to end."""

    table: np.ndarray  # [entries, 4 * hidden]: the input's share of the gates, with the biases
    entries: np.ndarray  # [positions]: the row of `table` that each position reads
    targets: np.ndarray  # [positions]: the row of `out` that each position writes, or -1
    out: np.ndarray  # [kept positions, hidden]
    firsts: np.ndarray  # [lanes]: the position that each lane reads first
    lengths: np.ndarray  # [lanes], descending
    direction: int
    cells: np.ndarray  # [lanes, hidden]
    operands: np.ndarray  # [lanes or more, hidden]: the last states, ready to be multiplied
    row_scales: np.ndarray  # [lanes]
    scratch: np.ndarray  # [4, hidden]: input, forget, candidate and output gates


class TunedLSTM:
    """The recurrent half of one layer in one direction."""

    def __init__(self, weights: LSTMWeights, precision: str) -> None:
        inward, recurrent, *biases = (np.asarray(each, F) for each in weights)
        self.hidden_size = recurrent.shape[1]
        halves = np.array([0.5, 0.5, 1.0, 0.5], F).repeat(self.hidden_size)
        self.input_weight = inward * halves[:, None]
        self.bias = (biases[0] + biases[1]) * halves
        self._product = Product(recurrent * halves[:, None], precision)

    def __call__(
        self,
        table: np.ndarray,
        entries: np.ndarray,
        lengths: np.ndarray,
        kept: np.ndarray,
        reverse: bool = False,
    ) -> np.ndarray:
        """`[kept, hidden]`: the states at the positions `kept`."""
        product, width, running = self._product, self.hidden_size, len(lengths)
        lanes = Lanes(
            table,
            entries,
            np.empty(len(entries), np.int64),
            np.empty((len(kept), width), F),
            np.empty(running, np.int64),
            np.empty(running, np.int64),
            -1 if reverse else 1,
            np.zeros((running, width), F),
            product.zero_operands(running),
            np.zeros(running, F),
            np.empty((4, width), F),
        )
        _arrange(lanes, lengths, kept)
        step = 0
        while running and not product.is_inline(running):
            # The zero state needs no product.
            sums = (
                product.multiply(lanes.operands, running)
                if step
                else np.zeros((running, 4 * width), F)
            )
            running = _advance(lanes, step, running, sums, product.scales)
            step += 1
        if running:
            _finish(lanes, step, running, *product.inline[:2], product.scales)
        return lanes.out


@kernel
def _arrange(lanes: Lanes, lengths: np.ndarray, kept: np.ndarray) -> None:
    """Fill in `targets`, `firsts` and `lengths`."""
    lanes.targets[:] = -1
    for index in each(len(kept)):
        lanes.targets[kept[index]] = index
    order, stops = np.argsort(-lengths), np.cumsum(lengths)
    for lane in each(len(order)):
        length, stop = lengths[order[lane]], stops[order[lane]]
        lanes.lengths[lane] = length
        lanes.firsts[lane] = stop - length if lanes.direction == 1 else stop - 1


@helper(forceinline=True)
def tanh(x: np.float32) -> np.float32:
    """A rational fit, within 3e-6. Unlike the C library's, it vectorises."""
    x = np.fmin(np.fmax(x, F(-7)), F(7))
    z = x * x
    above = ((F(3.92996047e-06) * z + F(0.00227697811)) * z + F(0.123021709)) * z + F(0.999995687)
    below = ((F(0.000142349659) * z + F(0.0210721297)) * z + F(0.456340192)) * z + F(1)
    return x * above / below


@helper()
def advance(
    lanes: Lanes, step: int, first: int, stop: int, sums: np.ndarray, scales: np.ndarray
) -> int:
    """One step of the lanes `first` to `stop`, given the sums of their last states' products.

    Returns where those that are still running now stop.
    """
    table, cells, scratch, out = lanes.table, lanes.cells, lanes.scratch, lanes.out
    width, half = cells.shape[1], F(0.5)
    gates = scratch.reshape(-1)
    for lane in range(first, stop):
        position = lanes.firsts[lane] + step * lanes.direction
        entry, row_scale = lanes.entries[position], lanes.row_scales[lane]
        # Sigmoids are tanh too, as (1 + tanh(x / 2)) / 2; their weights are already halved.
        for unit in each(4 * width):
            gates[unit] = tanh(
                table[entry, unit] + sums[lane - first, unit] * scales[unit] * row_scale
            )
        for unit in each(width):
            kept = (half + half * scratch[1, unit]) * cells[lane, unit]
            cells[lane, unit] = kept + (half + half * scratch[0, unit]) * scratch[2, unit]
        for unit in each(width):
            scratch[3, unit] = (half + half * scratch[3, unit]) * tanh(cells[lane, unit])
        lanes.row_scales[lane] = write_operand(scratch, 3, lanes.operands, lane)
        target = lanes.targets[position]
        if target >= 0:
            for unit in each(width):
                out[target, unit] = scratch[3, unit]
    while stop > first and lanes.lengths[stop - 1] <= step + 1:
        stop -= 1
    return stop


@kernel
def _advance(lanes: Lanes, step: int, running: int, sums: np.ndarray, scales: np.ndarray) -> int:
    return advance(lanes, step, 0, running, sums, scales)


@kernel
def _finish(
    lanes: Lanes,
    step: int,
    running: int,
    weights: np.ndarray,
    offsets: np.ndarray,
    scales: np.ndarray,
) -> None:
    """Run lanes to their ends without returning to Python, a group at a time to stay in cache."""
    sums = np.empty((min(running, _LANES_AT_ONCE), len(offsets)), F)
    for first in range(0, running, _LANES_AT_ONCE):
        now, stop = step, min(first + _LANES_AT_ONCE, running)
        while stop > first:
            multiply_inline(weights, offsets, lanes.operands[first:], stop - first, sums)
            stop = advance(lanes, now, first, stop, sums, scales)
            now += 1


class TunedLayer:
    """One LSTM layer over blocks of columns, with any linear layer before it `folded` in."""

    def __init__(
        self,
        directions: Sequence[LSTMWeights],
        widths: Sequence[int],
        precision: str,
        folded: Affine | None = None,
    ) -> None:
        self._lstms = [TunedLSTM(weights, precision) for weights in directions]
        self.widths = [lstm.hidden_size for lstm in self._lstms]
        weight = np.vstack([lstm.input_weight for lstm in self._lstms])
        bias = np.hstack([lstm.bias for lstm in self._lstms])
        if folded is not None:
            weight, bias = weight @ folded[0], weight @ folded[1] + bias
        self._inputs = TunedLinear(weight, bias, widths, precision)

    def __call__(self, blocks: Sequence[np.ndarray], lengths: np.ndarray) -> list[np.ndarray]:
        count, tokens = len(self._lstms), np.arange(len(blocks[0]))
        table = self._inputs(blocks).reshape(len(tokens) * count, -1)  # the directions alternate
        return [
            lstm(table, tokens * count + index, lengths, tokens, reverse=index == 1)
            for index, lstm in enumerate(self._lstms)
        ]


class TunedCharacterModel:
    """A character model's states at chosen positions. Its first input layer is a table."""

    def __init__(
        self, table: np.ndarray, layers: Sequence[LSTMWeights], proj: Affine | None, precision: str
    ) -> None:
        self._layers = [TunedLSTM(weights, precision) for weights in layers]
        first, width = self._layers[0], [self._layers[0].hidden_size]
        self._table = table @ first.input_weight.T + first.bias
        self._inputs = [
            TunedLinear(layer.input_weight, layer.bias, width, precision)
            for layer in self._layers[1:]
        ]
        self._proj = None if proj is None else TunedLinear(*proj, width, precision)

    def __call__(self, characters: np.ndarray, lengths: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """`[kept, width]` from `[positions]` character indices."""
        table, entries = self._table, characters
        for layer, next_input in zip(self._layers, self._inputs, strict=False):
            everywhere = np.arange(len(characters))
            table, entries = next_input([layer(table, entries, lengths, everywhere)]), everywhere
        states = self._layers[-1](table, entries, lengths, kept)
        return states if self._proj is None else self._proj([states])
