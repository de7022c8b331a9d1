"""Frozen embeddings, computed once for a training run."""

import tempfile
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from stackner.data import Sentence
from stackner.data.batch import Batch, batches_of
from stackner.embeddings.base import Embeddings, TokenEmbeddings
from stackner.nn.backend import has_bfloat16
from stackner.runtime.products import has_int8
from stackner.runtime.threads import map_in_threads

_MEMORY_BUDGET_BYTES = 2 << 30
_BATCH_TOKENS = 8192


class VectorCache:
    """The rows of `embeddings.parts()` for any batch: frozen parts stored, others computed."""

    def __init__(
        self,
        embeddings: Embeddings,
        sentences: Sequence[Sentence],
        device: torch.device,
        is_rough: bool = False,
    ) -> None:
        """`is_rough` allows a lower precision, whose noise is far below that of dropout."""
        self._parts = embeddings.parts()
        self._sentences = sentences
        self._device = device
        self._is_rough = is_rough
        is_by_token = isinstance(self._parts[0], TokenEmbeddings)
        self._edges = np.cumsum([0, *(len(each) if is_by_token else 1 for each in sentences)])
        self._stored = [
            self._compute(part) if part.is_frozen and sentences else None for part in self._parts
        ]

    def _rows(self, indices: Sequence[int]) -> np.ndarray:
        return np.concatenate([np.arange(self._edges[i], self._edges[i + 1]) for i in indices])

    def _compute(self, part: Embeddings) -> Tensor:
        shape = (int(self._edges[-1]), part.embedding_length)
        if 2 * shape[0] * shape[1] * len(self._parts) <= _MEMORY_BUDGET_BYTES:
            stored = torch.empty(shape, dtype=torch.float16)
        else:
            with tempfile.TemporaryFile() as spill:
                stored = torch.from_numpy(np.memmap(spill, np.float16, "w+", shape=shape))
        is_on_cpu = self._device.type == "cpu"
        part.eval()
        precision = "bfloat16" if self._is_rough and has_bfloat16(self._device) else "float32"
        if self._is_rough and part.suits_int8 and has_int8():
            precision = "int8"
        embed = part.tuned(precision) if is_on_cpu else part
        batches = list(batches_of(self._sentences, _BATCH_TOKENS, part.reads_context))
        with tqdm(total=len(batches), desc="Embedding", leave=False, disable=None) as bar:

            def fill(indexed: tuple[list[int], Batch]) -> None:
                stored[self._rows(indexed[0])] = embed(indexed[1]).detach().half().cpu()
                bar.update()

            map_in_threads(fill, batches, is_on_cpu)
        return stored

    def __call__(self, indices: Sequence[int]) -> tuple[Batch, Tensor]:
        """The batch of those sentences and its `[rows, width]` vectors."""
        batch = Batch([self._sentences[index] for index in indices])
        rows = torch.from_numpy(self._rows(indices))
        blocks = [
            part(batch) if stored is None else stored.index_select(0, rows).to(self._device).float()
            for part, stored in zip(self._parts, self._stored, strict=True)
        ]
        return batch, torch.cat(blocks, 1)
