"""Recurrent layers over flat rows."""

import numpy as np
import torch
from torch import Tensor, nn

from stackner.nn.training_lstm import Paths, can_train_fast, run_lstm

_CELLS = {"LSTM": nn.LSTM, "GRU": nn.GRU, "RNN": nn.RNN}
# Beyond this many times the rows, plus a few, long and short sequences are read apart.
_MOST_PADDING, _FREE_PADDING = 2, 512


def run_recurrent(
    rnn: nn.RNNBase,
    rows: Tensor,
    lengths: np.ndarray,
    reverse: bool = False,
    entries: np.ndarray | None = None,
) -> Tensor:
    """Read each sequence from the zero state, giving `[positions, hidden]`.

    `rows` is `[positions, width]` or, with `[positions]` `entries`, the table that they index.
    """
    if can_train_fast(rnn):
        stops = lengths.cumsum()
        paths = Paths(stops - 1, lengths, -1) if reverse else Paths(stops - lengths, lengths, 1)
        return run_lstm(rnn, rows, entries, paths)[0]
    if entries is not None:
        rows = nn.functional.embedding(torch.from_numpy(entries).to(rows.device), rows)
    return _run_padded(rnn, rows, lengths, reverse)


def _run_padded(rnn: nn.RNNBase, rows: Tensor, lengths: np.ndarray, reverse: bool) -> Tensor:
    """Sequences are padded after their last step in reading order, where it changes no output:
    on a CPU, torch's packed sequences train several times slower.
    """
    rows = rows.float()  # as the weights are; mixed precision then lowers both together
    if lengths.max() * len(lengths) > _MOST_PADDING * len(rows) + _FREE_PADDING:
        is_long = lengths > lengths.max() // 2
        places = np.argsort(~np.repeat(is_long, lengths), kind="stable")
        halves = rows[places].split([lengths[is_long].sum(), lengths[~is_long].sum()])
        outputs = [
            _run_padded(rnn, half, lengths[chosen], reverse)
            for half, chosen in zip(halves, (is_long, ~is_long), strict=True)
        ]
        return torch.cat(outputs)[np.argsort(places)]
    lanes = np.repeat(np.arange(len(lengths)), lengths)
    stops = lengths.cumsum()
    places = np.arange(len(rows))
    steps = stops[lanes] - 1 - places if reverse else places - (stops - lengths)[lanes]
    slots = torch.from_numpy(steps * len(lengths) + lanes).to(rows.device)
    padded = rows.new_zeros(int(lengths.max()) * len(lengths), rows.shape[1]).index_copy(
        0, slots, rows
    )
    states, _ = rnn(padded.view(-1, len(lengths), rows.shape[1]))
    return states.flatten(0, 1).index_select(0, slots)


class RecurrentLayer(nn.Module):
    """One LSTM, GRU or plain RNN layer. Of two directions, the forward one comes first."""

    def __init__(self, cell: str, input_size: int, hidden_size: int, bidirectional: bool) -> None:
        super().__init__()
        if cell not in _CELLS:
            raise ValueError(f"Unknown rnn_type {cell!r}. Use {', '.join(_CELLS)} or Transformer.")
        self.directions = nn.ModuleList(
            _CELLS[cell](input_size, hidden_size) for _ in range(1 + bidirectional)
        )
        self.output_size = hidden_size * len(self.directions)

    def forward(self, rows: Tensor, lengths: np.ndarray) -> Tensor:
        """`[tokens, input_size]` to `[tokens, output_size]`."""
        outputs = [
            run_recurrent(rnn, rows, lengths, reverse=index == 1)  # type: ignore[arg-type]
            for index, rnn in enumerate(self.directions)
        ]
        return torch.cat(outputs, 1)
