"""Pooled contextual string embeddings (Akbik, Bergmann and Vollgraf 2019)."""

from typing import Any

import torch
from torch import Tensor

from stackner.data.batch import Batch
from stackner.embeddings.base import TokenEmbeddings
from stackner.embeddings.flair import FlairEmbeddings
from stackner.files import PathLike
from stackner.nn.language_model import LanguageModel
from stackner.runtime.word_pools import POOLINGS, with_pools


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
        if pooling not in POOLINGS:
            raise ValueError(f"Unknown pooling {pooling!r}. Use {', '.join(POOLINGS)}.")
        if not isinstance(contextual_embeddings, FlairEmbeddings):
            contextual_embeddings = FlairEmbeddings(contextual_embeddings)
        if not contextual_embeddings.is_frozen:
            raise ValueError("A pooled language model cannot be fine-tuned. Set fine_tune=False.")
        self.inner = contextual_embeddings
        self.pooling = pooling
        self.only_capitalized = only_capitalized
        self.embedding_length = (1 if pool_only else 2) * self.inner.embedding_length

    def settings(self) -> dict[str, Any]:
        chosen = {"pooling": self.pooling, "only_capitalized": self.only_capitalized}
        return super().settings() | chosen | {"contextual_embeddings": self.inner}

    def forward(self, batch: Batch) -> Tensor:
        both = with_pools(
            batch,
            lambda passages: self.inner(passages).float().numpy(force=True),
            self.pooling,
            self.only_capitalized,
        )
        return torch.from_numpy(both[:, -self.embedding_length :]).to(self.inner.lm.device)
