"""Dropout that is cheap on a CPU, and the three kinds that a tagger uses over flat rows."""

import numpy as np
import torch
from torch import Tensor, nn


def _kept(shape: torch.Size, rate: float, device: torch.device) -> Tensor:
    """A boolean mask. One random number serves four values: drawing them is what takes time."""
    draws = torch.empty(shape.numel() // 4 + 1, dtype=torch.int64, device=device)
    quarters = draws.random_(-(2**63), None).view(torch.int16)[: shape.numel()].view(shape)
    return quarters >= min(round(rate * 2**16) - 2**15, 2**15 - 1)


class Dropout(nn.Dropout):
    def forward(self, rows: Tensor) -> Tensor:
        if not (self.training and 0 < self.p < 1):
            return super().forward(rows)
        return rows * (_kept(rows.shape, self.p, rows.device).to(rows.dtype) / (1 - self.p))


class RowDropout(nn.Module):
    """Drops single values, whole words, and ("locked") the same features across a sentence."""

    def __init__(self, values: float, words: float, locked: float) -> None:
        super().__init__()
        if not all(0 <= rate < 1 for rate in (values, words, locked)):
            raise ValueError("Dropout rates are at least 0 and below 1.")
        self.values, self.words, self.locked = Dropout(values), words, locked

    def forward(self, rows: Tensor, lengths: np.ndarray, whole_words: bool = True) -> Tensor:
        if not self.training:
            return rows
        device = rows.device
        kept = _kept(torch.Size([len(lengths), rows.shape[1]]), self.locked, device)
        sentence_of_row = torch.from_numpy(np.repeat(np.arange(len(lengths)), lengths)).to(device)
        mask = (kept / (1 - self.locked)).index_select(0, sentence_of_row)
        if self.words and whole_words:
            mask *= torch.rand(len(rows), 1, device=device) >= self.words
        return self.values(rows * mask)
