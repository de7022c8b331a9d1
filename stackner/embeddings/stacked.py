"""Several embeddings side by side."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from stackner.data.batch import Batch
from stackner.embeddings.base import Embeddings, TokenEmbeddings


class StackedEmbeddings(TokenEmbeddings):
    """Joins the vectors of its embeddings in the order given."""

    def __init__(self, embeddings: Iterable[TokenEmbeddings]) -> None:
        super().__init__()
        parts = list(embeddings)
        if not parts:
            raise ValueError("StackedEmbeddings needs at least one embedding.")
        for part in parts:
            if not isinstance(part, TokenEmbeddings):
                raise TypeError(f"Only TokenEmbeddings stack, and {type(part).__name__} is not.")
        self.stack = nn.ModuleList(parts)
        self.embedding_length = sum(part.embedding_length for part in parts)
        self.reads_context = any(part.reads_context for part in parts)

    @property
    def embeddings(self) -> list[Any]:
        return list(self.stack)

    def settings(self) -> dict[str, Any]:
        return {"embeddings": self.embeddings}

    def parts(self) -> list[Embeddings]:
        return [part for embedding in self.embeddings for part in embedding.parts()]

    def forward(self, batch: Batch) -> Tensor:
        return torch.cat([embedding(batch) for embedding in self.embeddings], 1)
