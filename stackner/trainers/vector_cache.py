"""Frozen embeddings, computed once for a training run."""

import tempfile
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from stackner.batch import Batch, group_by_size
from stackner.data import Sentence
from stackner.embeddings.base import TokenEmbeddings
from stackner.fast.threads import map_in_threads

_MEMORY_BUDGET_BYTES = 2 << 30
_BATCH_TOKENS = 4096


class VectorCache:
    """The embeddings' rows for any batch of `sentences`: frozen parts stored, others computed."""

    def __init__(
        self, embeddings: TokenEmbeddings, sentences: Sequence[Sentence], device: torch.device
    ) -> None:
        self._parts = embeddings.parts()
        self._sentences = sentences
        self._device = device
        self._stops = np.cumsum([len(sentence) for sentence in sentences])
        self._stored = [self._compute(part) if part.is_frozen else None for part in self._parts]

    def _rows(self, indices: Sequence[int]) -> np.ndarray:
        stops, sentences = self._stops, self._sentences
        return np.concatenate([np.arange(stops[i] - len(sentences[i]), stops[i]) for i in indices])

    def _compute(self, part: TokenEmbeddings) -> np.ndarray:
        shape = (int(self._stops[-1]), part.embedding_length)
        if 2 * shape[0] * shape[1] * len(self._parts) <= _MEMORY_BUDGET_BYTES:
            stored = np.empty(shape, np.float16)
        else:
            with tempfile.TemporaryFile() as spill:
                stored = np.memmap(spill, np.float16, "w+", shape=shape)
        is_on_cpu = self._device.type == "cpu"
        part.eval()
        embed = part.tuned("float32") if is_on_cpu else part
        groups = group_by_size([len(sentence) for sentence in self._sentences], _BATCH_TOKENS)
        with tqdm(total=len(groups), desc="Embedding", leave=False, disable=None) as bar:

            def fill(group: list[int]) -> None:
                vectors = embed(Batch([self._sentences[index] for index in group]))
                stored[self._rows(group)] = vectors.detach().half().cpu().numpy()
                bar.update()

            map_in_threads(fill, groups, is_on_cpu)
        return stored

    def __call__(self, indices: Sequence[int]) -> tuple[Batch, Tensor]:
        """The batch of those sentences and its `[tokens, width]` vectors."""
        batch, rows = Batch([self._sentences[index] for index in indices]), self._rows(indices)
        blocks = [
            part(batch)
            if stored is None
            else torch.from_numpy(stored[rows]).to(self._device).float()
            for part, stored in zip(self._parts, self._stored, strict=True)
        ]
        return batch, torch.cat(blocks, 1)
