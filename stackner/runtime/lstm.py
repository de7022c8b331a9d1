"""LSTMs: no padding, input layers folded into a table, and a whole batch in one call.

Sequences are sorted longest first, so those still running at any step are the first ones.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stackner.runtime.jit import Floats2, Ints1, helper, kernel
from stackner.runtime.products import (
    PANELS_AT_ONCE,
    ROWS_AT_ONCE,
    Affine,
    F,
    Matrix,
    Operands,
    TunedLinear,
    multiply,
    multiply_all,
    numpy_product,
    packed,
    write_operand,
)
from stackner.runtime.vectors import (
    FLOATS,
    Vector,
    aligned,
    larger,
    load,
    padded,
    rounded_up,
    smaller,
    store,
)

# Weights of more bytes than this do not stay in a core's own cache.
_CACHED_BYTES = 500_000
# So many sequences step together, which keeps their states in that cache too. With larger weights,
# more of them share each fetch.
_GROUP = 24
# With this many recurrent weights, one sentence's time goes on fetching them at every character.
# They are then kept in 16 bits, which moves each by at most 1 / 65,534 of its row's largest.
_MANY_WEIGHTS = 2_000_000


class LSTMWeights(NamedTuple):
    """One layer in one direction, laid out as torch does: input, forget, cell and output gates."""

    weight_ih: np.ndarray  # [4 * hidden, in]
    weight_hh: np.ndarray  # [4 * hidden, hidden]
    bias_ih: np.ndarray  # [4 * hidden]
    bias_hh: np.ndarray  # [4 * hidden]

    @classmethod
    def named(cls, arrays: Mapping[str, np.ndarray], prefix: str, layer: int = 0) -> LSTMWeights:
        return cls(*(arrays[f"{prefix}{name}_l{layer}"] for name in cls._fields))


class Run(NamedTuple):
    """A batch of sequences, longest first. Positions count through all of them.

    `units` is the hidden size, made up to whole vectors.
    """

    table: Floats2  # [entries, 4 * units]: the input's share of the gates, with the biases
    entries: Ints1  # [positions]: the row of `table` that each position reads
    targets: Ints1  # [positions]: the row of `out` that each position writes, or -1
    out: Floats2  # [kept positions, units]
    firsts: Ints1  # [sequences]: the position that each reads first
    lengths: Ints1  # [sequences]
    stride: int  # from one position to the next
    hidden: Floats2  # [sequences, units]: the first states, and afterwards the last
    cells: Floats2  # [sequences, units]: likewise


class Tape(NamedTuple):
    """What training needs of each position. For prediction, all are empty."""

    gates: Floats2  # [positions, 4 * units]
    earlier: Floats2  # [positions, units]: the state one step before
    earlier_cells: Floats2  # [positions, units]


class Inputs(NamedTuple):
    """Vectors that are multiplied a few steps ahead, so that `Run.table` stays in the cache."""

    matrix: Matrix
    bias: Floats2  # [1, 4 * units]
    rows: Floats2  # [positions, width], or empty if the table is whole already
    room: Operands  # for as many rows as the table has


_EMPTY, _NO_MATRIX = np.empty((0, 0), F), packed(np.zeros((1, 1), F), "float32")
_NO_TAPE = Tape(_EMPTY, _EMPTY, _EMPTY)
_NO_INPUTS = Inputs(_NO_MATRIX, _EMPTY, _EMPTY, Operands.room(_NO_MATRIX, 0))


@helper
def _scaled_tanh(x: Vector, scale: np.float32) -> Vector:
    """`scale * tanh(scale * x)`, as a ratio of polynomials that is within 3e-6."""
    limit, s = F(7) / scale, scale * scale
    x = smaller(larger(x, -limit), limit)
    z = x * x
    above = (F(3.92996047e-06) * s * s * s * s * z + F(0.00227697811) * s * s * s) * z
    above = (above + F(0.123021709) * s * s) * z + F(0.999995687) * s
    below = (F(0.000142349659) * s * s * s * z + F(0.0210721297) * s * s) * z
    return x * above / ((below + F(0.456340192) * s) * z + F(1))


@helper
def tanh(x: Vector) -> Vector:
    return _scaled_tanh(x, F(1))


@helper
def _sigmoid(x: Vector) -> Vector:
    return F(0.5) + _scaled_tanh(x, F(0.5))


@helper
def next_cell(entry: Vector, forget: Vector, candidate: Vector, cell: Vector) -> Vector:
    return forget * cell + entry * candidate


def _recur_in_numpy(matrix: Matrix, run: Run, inputs: Inputs, *_: object) -> None:
    product, units = numpy_product(matrix), run.cells.shape[1]
    table = (
        inputs.bias + numpy_product(inputs.matrix)(inputs.rows) if len(inputs.rows) else run.table
    )
    for first in range(0, len(run.lengths), ROWS_AT_ONCE):
        lengths = run.lengths[first : first + ROWS_AT_ONCE]
        for step, count in enumerate(running_counts(lengths)):
            group = slice(first, first + count)
            positions = run.firsts[group] + step * run.stride
            sums = table[run.entries[positions]] + product(run.hidden[group])
            sums = sums.reshape(count, 4, units).swapaxes(0, 1)
            entry, forget, exit_ = _sigmoid(sums[[0, 1, 3]])
            candidate = tanh(sums[2])
            run.cells[group] = cells = next_cell(entry, forget, candidate, run.cells[group])
            run.hidden[group] = hidden = exit_ * tanh(cells)
            targets = run.targets[positions]
            run.out[targets[targets >= 0]] = hidden[targets >= 0]


def running_counts(lengths: np.ndarray) -> list[int]:
    """For each step, how many of these sequences, longest first, reach it."""
    return np.searchsorted(-lengths, -np.arange(lengths.max(initial=0))).tolist()


@helper
def _advance(
    run: Run,
    tape: Tape,
    first: int,
    count: int,
    step: int,
    unit: int,
    sums: np.ndarray,
) -> None:
    """Step 16 units of `count` sequences, given the `[count, 4 x 16]` sums of their gates."""
    hidden, cells, units = run.hidden, run.cells, run.cells.shape[1]
    for row in range(count):
        entry = _sigmoid(load(sums, row, 0))
        forget = _sigmoid(load(sums, row, FLOATS))
        candidate = tanh(load(sums, row, 2 * FLOATS))
        exit_ = _sigmoid(load(sums, row, 3 * FLOATS))
        cell = load(cells, first + row, unit)
        if len(tape.gates):
            position = run.firsts[first + row] + step * run.stride
            store(tape.gates, position, unit, entry)
            store(tape.gates, position, unit + units, forget)
            store(tape.gates, position, unit + 2 * units, candidate)
            store(tape.gates, position, unit + 3 * units, exit_)
            store(tape.earlier, position, unit, load(hidden, first + row, unit))
            store(tape.earlier_cells, position, unit, cell)
        store(cells, first + row, unit, next_cell(entry, forget, candidate, cell))
        store(hidden, first + row, unit, exit_)
    # A loop of its own lets the CPU overlap these long chains of dependent operations.
    for row in range(first, first + count):
        store(hidden, row, unit, load(hidden, row, unit) * tanh(load(cells, row, unit)))


@helper
def _fill_table(run: Run, inputs: Inputs, first: int, count: int, step: int) -> int:
    """With the inputs of `count` sequences, for as many steps as fit. Returns how many rows."""
    matrix, bias, rows, room = inputs
    filled = 0
    while count and filled + count <= len(run.table):
        for row in range(first, first + count):
            position = run.firsts[row] + step * run.stride
            room.scales[filled] = write_operand(matrix.kind, rows, position, room.values, filled)
            filled += 1
        step += 1
        while count and run.lengths[first + count - 1] <= step:
            count -= 1
    multiply_all(matrix, room, filled, bias, run.table)
    return filled


@kernel(_recur_in_numpy)
def _recur(
    matrix: Matrix, run: Run, inputs: Inputs, tape: Tape, room: Operands, sums: Floats2
) -> None:
    operands, scales, entries = room
    panels = run.cells.shape[1] // FLOATS  # for each gate
    for first in range(0, len(run.lengths), len(entries)):
        count, used, filled = min(len(entries), len(run.lengths) - first), 0, 0
        for step in range(run.lengths[first]):
            while run.lengths[first + count - 1] <= step:
                count -= 1
            if len(inputs.rows) and used == filled:
                used, filled = 0, _fill_table(run, inputs, first, count, step)
            for row in range(count):
                position = run.firsts[first + row] + step * run.stride
                entries[row] = used + row if filled else run.entries[position]
                scales[row] = write_operand(matrix.kind, run.hidden, first + row, operands, row)
            used += count
            # Prediction starts from the zero state, whose products can be skipped.
            steps = matrix.steps if step or len(tape.gates) else 0
            for row in range(0 if steps else count):
                scales[row] = 0
            now = Matrix(
                matrix.kind, matrix.outputs, steps, matrix.weights, matrix.scales, matrix.offsets
            )
            for nth in range(panels):
                # To and fro, so that each step starts on the weights that are still in the cache.
                panel = panels - 1 - nth if step % 2 else nth
                multiply(
                    now, operands, scales, count, run.table, entries, panel, 4, panels, sums, 0
                )
                _advance(run, tape, first, count, step, FLOATS * panel, sums)
            for row in range(first, first + count):
                target = run.targets[run.firsts[row] + step * run.stride]
                for unit in range(0, FLOATS * panels if target >= 0 else 0, FLOATS):
                    store(run.out, target, unit, load(run.hidden, row, unit))


def group_size(matrix: Matrix, sequences: int) -> int:
    return max(1, min(sequences, _GROUP if matrix.weights.size <= _CACHED_BYTES else ROWS_AT_ONCE))


def recur(matrix: Matrix, run: Run, tape: Tape = _NO_TAPE, inputs: Inputs = _NO_INPUTS) -> None:
    """Run an LSTM whose recurrent weights are `matrix`. Without a tape, it starts from zero."""
    if tape is not _NO_TAPE:
        _recur.wait()
    rows = group_size(matrix, len(run.lengths))
    sums = aligned((rows, PANELS_AT_ONCE * FLOATS))
    _recur(matrix, run, inputs, tape, Operands.room(matrix, rows), sums)


class _Direction:
    """The recurrent half of one layer in one direction. `input_layer` is the other half."""

    def __init__(self, weights: LSTMWeights, precision: str) -> None:
        self.hidden_size = weights.weight_hh.shape[1]
        self._units = rounded_up(self.hidden_size, FLOATS)
        recurrent = self._widened(weights.weight_hh, self._units)
        if precision == "float32" and recurrent.size >= _MANY_WEIGHTS:
            precision = "int16"
        self._matrix = packed(recurrent, precision)

    def _widened(self, weight: np.ndarray, columns: int) -> np.ndarray:
        """`[4 * units, columns]`. The added units have no weights, so their states stay zero."""
        gates, shape = weight.reshape(4, self.hidden_size, -1), (4, self._units, columns)
        return (gates if gates.shape == shape else padded(gates, *shape)).reshape(-1, columns)

    def input_layer(self, weights: LSTMWeights) -> Affine:
        bias = self._widened(np.add(weights.bias_ih, weights.bias_hh, dtype=F), 1)
        return self._widened(weights.weight_ih, weights.weight_ih.shape[1]), bias[:, 0]

    def __call__(
        self,
        table: np.ndarray,
        entries: np.ndarray,
        lengths: np.ndarray,
        kept: np.ndarray | None = None,
        reverse: bool = False,
        inputs: Inputs = _NO_INPUTS,
    ) -> np.ndarray:
        """`[kept, hidden]`: the states at the positions `kept`, or at all of them."""
        lengths = np.asarray(lengths, np.int64)
        order, stops = np.argsort(-lengths), lengths.cumsum()
        if stops[-1:].sum() != len(entries):
            raise ValueError(f"The sequences' lengths do not add up to {len(entries)}.")
        targets = np.arange(len(entries) if kept is None else len(kept))
        out = aligned((len(targets), self._units))
        if kept is not None:
            targets, rows = np.full(len(entries), -1), targets
            targets[kept] = rows
        firsts, stride = (stops - 1, -1) if reverse else (stops - lengths, 1)
        states = aligned((2, len(lengths), self._units))
        states.fill(0)
        recur(
            self._matrix,
            Run(table, entries, targets, out, firsts[order], lengths[order], stride, *states),
            inputs=inputs,
        )
        return out[:, : self.hidden_size]


def _composed(outer: Affine, inner: Affine, precision: str) -> Affine:
    """One layer that does the work of two."""
    # For int8, in float64: the result is then the same whichever library multiplies.
    weight = outer[0].astype(np.float64 if precision == "int8" else F)
    return (weight @ inner[0]).astype(F), (weight @ inner[1] + outer[1]).astype(F)


class TunedLayer:
    """One LSTM layer over blocks of columns, with any linear layer before it `folded` in."""

    def __init__(
        self,
        directions: Sequence[LSTMWeights],
        widths: Sequence[int],
        precision: str,
        folded: Affine | None = None,
    ) -> None:
        self._directions = []
        for weights in directions:
            direction = _Direction(weights, precision)
            inputs = direction.input_layer(weights)
            inputs = inputs if folded is None else _composed(inputs, folded, precision)
            self._directions.append((TunedLinear(*inputs, widths, precision), direction))
        self.widths = [direction.hidden_size for _, direction in self._directions]

    def __call__(self, blocks: Sequence[np.ndarray], lengths: np.ndarray) -> list[np.ndarray]:
        tokens, states = np.arange(len(blocks[0])), []
        for index, (linear, direction) in enumerate(self._directions):
            matrix, inputs = linear.matrices[0], _NO_INPUTS
            if len(blocks) == 1 and matrix.weights.size <= _CACHED_BYTES:
                room = Operands.room(matrix, len(tokens))
                inputs = Inputs(matrix, linear.bias, next(linear.checked(blocks)), room)
                table = aligned((len(room.entries), matrix.outputs))
            else:
                table = linear(blocks)
            states.append(direction(table, tokens, lengths, reverse=index == 1, inputs=inputs))
        return states


class TunedCharacterModel:
    """A character model's states at chosen positions. Its first input layer is a table."""

    def __init__(
        self, table: np.ndarray, layers: Sequence[LSTMWeights], proj: Affine | None, precision: str
    ) -> None:
        self._first = _Direction(layers[0], precision)
        weight, bias = self._first.input_layer(layers[0])
        # In float64, so that the result is the same whichever library multiplies.
        gates = np.matmul(table, weight.T, dtype=np.float64).astype(F) + bias
        self._table, widths = padded(gates, *gates.shape), [self._first.hidden_size]
        self._others = [TunedLayer([weights], widths, precision) for weights in layers[1:]]
        self._proj = None if proj is None else TunedLinear(*proj, widths, precision)

    def __call__(self, characters: np.ndarray, lengths: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """`[kept, width]` from `[positions]` character indices."""
        entries = np.ascontiguousarray(characters, np.int64)
        if entries.view(np.uint64).max(initial=0) >= len(self._table):
            raise ValueError("The model's alphabet has more characters than its weights.")
        states = self._first(self._table, entries, lengths, None if self._others else kept)
        for layer in self._others:
            (states,) = layer([states], lengths)
        states = states[kept] if self._others else states
        return states if self._proj is None else self._proj([states])
