"""Pooled contextual string embeddings (Akbik, Bergmann and Vollgraf 2019)."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from stackner.data import Sentence
from stackner.data.batch import Batch
from stackner.embeddings.base import TokenEmbeddings
from stackner.embeddings.flair import FlairEmbeddings
from stackner.files import PathLike
from stackner.nn.language_model import LanguageModel

_POOLINGS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "min": np.minimum,
    "max": np.maximum,
    "mean": np.add,
    "fade": lambda memory, vector: (memory + vector) / 2,
}


class PooledFlairEmbeddings(TokenEmbeddings):
    """A word's `FlairEmbeddings` vector, beside the pool of that word's vectors so far.

    The pool covers the sentence and those before it in its document, and nothing else: results
    never depend on earlier calls. With `only_capitalized`, other words repeat their own vector.
    `pool_only` leaves out the first half.
    """

    reads_context = True
    suits_int8 = True

    def __init__(
        self,
        contextual_embeddings: PathLike | LanguageModel | FlairEmbeddings,
        pooling: str = "min",
        only_capitalized: bool = False,
        pool_only: bool = False,
    ) -> None:
        super().__init__()
        if pooling not in _POOLINGS:
            raise ValueError(f"Unknown pooling {pooling!r}. Use {', '.join(_POOLINGS)}.")
        if not isinstance(contextual_embeddings, FlairEmbeddings):
            contextual_embeddings = FlairEmbeddings(contextual_embeddings)
        if not contextual_embeddings.is_frozen:
            raise ValueError("A pooled language model cannot be fine-tuned. Set fine_tune=False.")
        self.inner = self.arguments["contextual_embeddings"] = contextual_embeddings
        self.pooling = pooling
        self.only_capitalized = only_capitalized
        self.embedding_length = (1 if pool_only else 2) * self.inner.embedding_length

    def forward(self, batch: Batch) -> Tensor:
        return self._embed(batch, self.inner)

    def tuned(self, precision: str) -> Callable[[Batch], Tensor]:
        inner = self.inner.tuned(precision)
        return lambda batch: self._embed(batch, inner)

    def _embed(self, batch: Batch, inner: Callable[[Batch], Tensor]) -> Tensor:
        passages = []
        for passage, places, rows in batch.passages():
            count = np.searchsorted(np.cumsum([*map(len, passage)]), places.max(), "right") + 1
            passages.append(([words for words in passage[:count] if words], places, rows))
        states = inner(Batch([Sentence(words) for passage, *_ in passages for words in passage]))
        own, start = states.float().cpu().numpy(), 0
        joined = np.empty((batch.lengths.sum(), self.embedding_length), np.float32)
        for passage, places, rows in passages:
            vectors = own[start : (start := start + sum(map(len, passage)))]
            both = np.hstack([vectors[places], self._pool(passage, vectors)[places]])
            joined[rows] = both[:, -self.embedding_length :]
        return torch.from_numpy(joined).to(states.device)

    def _pool(self, passage: list[list[str]], vectors: np.ndarray) -> np.ndarray:
        """`[tokens, width]`, as the memory stands once each token's sentence has been read."""
        merge, pooled, start = _POOLINGS[self.pooling], vectors.copy(), 0
        memory: dict[str, tuple[np.ndarray, int]] = {}
        for words in passage:
            rows = enumerate(words, start)
            kept = [
                (i, word) for i, word in rows if not self.only_capitalized or word[:1].isupper()
            ]
            for row, word in kept:
                pool, count = memory.get(word, (vectors[row], 0))
                memory[word] = (merge(pool, vectors[row]) if count else pool, count + 1)
            for row, word in kept:
                pool, count = memory[word]
                pooled[row] = pool / count if self.pooling == "mean" else pool
            start += len(words)
        return pooled
