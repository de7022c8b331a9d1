"""A Transformer encoder over flat rows."""

import numpy as np
import torch
from torch import Tensor, nn

from stackner.data.batch import group_by_size
from stackner.nn.dropout import Dropout

# Attention costs the square of its reach, so a longer sentence is read in blocks of this size.
_LONGEST_BLOCK = 1024
_PADDED_ROWS_AT_ONCE = 2048


class _Layer(nn.Module):
    def __init__(self, width: int, heads: int, feed_forward_size: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.queries_keys_values = nn.Linear(width, 3 * width)
        self.attention_output = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, feed_forward_size), nn.ReLU(), nn.Linear(feed_forward_size, width)
        )
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.dropout = Dropout(dropout)

    def forward(self, rows: Tensor, groups: list[tuple[Tensor, Tensor]], order: Tensor) -> Tensor:
        """Each group is `[blocks, length]` row indices and a mask of what each row may see."""
        projected, attended = self.queries_keys_values(rows), []
        for indices, mask in groups:
            padded = projected.index_select(0, indices.flatten())
            split = padded.view(*indices.shape, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            mixed = nn.functional.scaled_dot_product_attention(split[0], split[1], split[2], mask)
            attended.append(mixed.transpose(1, 2).reshape(indices.numel(), -1))
        unpadded = torch.cat(attended).index_select(0, order)
        rows = self.norms[0](rows + self.dropout(self.attention_output(unpadded)))
        return self.norms[1](rows + self.dropout(self.feed_forward(rows)))


class TransformerEncoder(nn.Module):
    """Sinusoidal positions, then layers of self-attention and feed-forward, each normalised."""

    def __init__(
        self,
        input_size: int,
        width: int,
        layers: int,
        heads: int,
        feed_forward_size: int,
        dropout: float,
        bidirectional: bool,
    ) -> None:
        super().__init__()
        if heads < 1 or width % heads:
            raise ValueError(f"hidden_size ({width}) must divide by attention_heads ({heads}).")
        self.inward = nn.Identity() if input_size == width else nn.Linear(input_size, width)
        self.input_norm = nn.LayerNorm(width)  # so that positions drown no token, however small
        self.layers = nn.ModuleList(
            _Layer(width, heads, feed_forward_size, dropout) for _ in range(layers)
        )
        self.bidirectional = bidirectional
        self.output_size = width
        angles = torch.arange(_LONGEST_BLOCK)[:, None] / 1000 ** (torch.arange(0, width, 2) / width)
        waves = torch.cat([angles.sin(), angles.cos()], 1)[:, :width]
        self.register_buffer("positions", waves, persistent=False)

    positions: Tensor

    def forward(self, rows: Tensor, lengths: np.ndarray) -> Tensor:
        """`[tokens, input_size]` to `[tokens, output_size]`."""
        counts = -(-lengths // _LONGEST_BLOCK)
        sizes = np.array(
            [(n + i) // k for n, k in zip(lengths, counts, strict=True) for i in range(k)]
        )
        starts, device = sizes.cumsum() - sizes, rows.device
        groups, slots = [], []
        for members in group_by_size(sizes.tolist(), _PADDED_ROWS_AT_ONCE):
            steps = np.arange(sizes[members[0]])
            is_real = steps < sizes[members, None]
            indices = (starts[members, None] + steps) * is_real
            mask = is_real[:, None, None] & (self.bidirectional or steps <= steps[:, None])
            groups.append((torch.from_numpy(indices).to(device), torch.from_numpy(mask).to(device)))
            slots.append(np.where(is_real, indices, len(rows)).ravel())
        order = torch.from_numpy(np.argsort(np.concatenate(slots))[: len(rows)]).to(device)
        places = np.arange(len(rows)) - np.repeat(starts, sizes)
        rows = self.input_norm(self.inward(rows).float()) + self.positions[places]
        for layer in self.layers:
            rows = layer(rows, groups, order)
        return rows
