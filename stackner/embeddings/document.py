"""One vector for a whole text, made from the vectors of its tokens."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stackner.data.batch import Batch
from stackner.embeddings.base import DocumentEmbeddings, Embeddings, TokenEmbeddings
from stackner.embeddings.stacked import StackedEmbeddings
from stackner.nn.encoding import Encoding
from stackner.runtime.network import REDUCTIONS, EncoderShape

Stack = TokenEmbeddings | Iterable[TokenEmbeddings]


class _OverTokens(DocumentEmbeddings, Encoding):
    """Token embeddings, an optional linear layer, any recurrent layers, then pooling."""

    def _build(self, embeddings: Stack, pooling: str) -> None:
        parts = [embeddings] if isinstance(embeddings, TokenEmbeddings) else embeddings
        self.embeddings = StackedEmbeddings(parts)
        self.reads_context = self.embeddings.reads_context
        self.pooling = pooling
        shape = EncoderShape.of_document(_OverTokens.settings(self))
        self._has_both_ends = shape.bidirectional and pooling == "last"
        width = self.add_encoder(self.embeddings.embedding_length, shape)
        self.embedding_length = width * (1 + self._has_both_ends)

    def settings(self) -> dict[str, Any]:
        return super().settings() | self.embeddings.settings() | {"pooling": self.pooling}

    def parts(self) -> list[Embeddings]:
        return self.embeddings.parts()

    def forward(self, batch: Batch) -> Tensor:
        return self.combine(self.embeddings(batch), batch)

    def combine(self, rows: Tensor, batch: Batch) -> Tensor:
        return self._pool(self.encode(rows, batch.lengths).float(), batch.lengths)

    def _pool(self, rows: Tensor, lengths: np.ndarray) -> Tensor:
        """`[tokens, width]` to `[sentences, embedding_length]`."""
        stops, pooling = lengths.cumsum(), self.pooling
        if pooling in REDUCTIONS:
            owners = torch.from_numpy(np.repeat(np.arange(len(lengths)), lengths)).to(rows.device)
            pooled = rows.new_zeros(len(lengths), rows.shape[1])
            reduction = pooling if pooling == "mean" else f"a{pooling}"
            places = owners[:, None].expand_as(rows)
            return pooled.scatter_reduce(0, places, rows, reduction, include_self=False)
        if self._has_both_ends:
            return torch.cat([rows[stops - lengths], rows[stops - 1]], 1)
        return rows[stops - 1]


class DocumentPoolEmbeddings(_OverTokens):
    """The `"mean"`, `"max"` or `"min"` of the tokens' vectors.

    `fine_tune_mode="linear"` first passes them through a trainable layer.
    """

    def __init__(
        self, embeddings: Stack, fine_tune_mode: str = "none", pooling: str = "mean"
    ) -> None:
        super().__init__()
        if pooling not in REDUCTIONS or fine_tune_mode not in ("none", "linear"):
            raise ValueError("pooling is mean, max or min, and fine_tune_mode is none or linear.")
        self._build(embeddings, pooling)
        if self.reprojection is not None:
            torch.nn.init.eye_(self.reprojection.weight)
            torch.nn.init.zeros_(self.reprojection.bias)


class DocumentRNNEmbeddings(_OverTokens):
    """A recurrent network's `"last"` output (both ends' if it is bidirectional), or the `"mean"`
    or `"max"` of all its outputs.
    """

    def __init__(
        self,
        embeddings: Stack,
        hidden_size: int = 128,
        rnn_layers: int = 1,
        reproject_words: bool = True,
        reproject_words_dimension: int | None = None,
        bidirectional: bool = False,
        dropout: float = 0.25,
        word_dropout: float = 0.0,
        locked_dropout: float = 0.0,
        rnn_type: str = "GRU",
        pooling: str = "last",
        fine_tune: bool = True,
    ) -> None:
        super().__init__()
        if pooling not in ("last", *REDUCTIONS):
            raise ValueError(f"Unknown pooling {pooling!r}. Use last, {', '.join(REDUCTIONS)}.")
        if rnn_type == "Transformer":
            raise ValueError("rnn_type is LSTM, GRU or RNN. See TransformerDocumentEmbeddings.")
        self._build(embeddings, pooling)
        for layer in filter(None, [self.reprojection, self.encoder]):
            layer.requires_grad_(fine_tune)
