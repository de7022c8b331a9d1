"""The three kinds of dropout of a tagger, over flat rows."""

import numpy as np
import torch
from torch import Tensor, nn


class RowDropout(nn.Module):
    """Drops single values, whole words, and ("locked") the same features across a sentence."""

    def __init__(self, values: float, words: float, locked: float) -> None:
        super().__init__()
        if not all(0 <= rate < 1 for rate in (values, words, locked)):
            raise ValueError("Dropout rates are at least 0 and below 1.")
        self.values, self.words, self.locked = values, words, locked

    def forward(self, rows: Tensor, lengths: np.ndarray, whole_words: bool = True) -> Tensor:
        if not self.training:
            return rows
        device = rows.device
        kept = torch.rand(len(lengths), rows.shape[1], device=device) >= self.locked
        sentence_of_row = torch.from_numpy(np.repeat(np.arange(len(lengths)), lengths)).to(device)
        mask = (kept / (1 - self.locked)).index_select(0, sentence_of_row)
        if self.words and whole_words:
            mask *= torch.rand(len(rows), 1, device=device) >= self.words
        return nn.functional.dropout(rows * mask, self.values)
