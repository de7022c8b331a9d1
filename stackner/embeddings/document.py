"""One vector for a whole text, made from the vectors of its tokens."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn

from stackner.data.batch import Batch
from stackner.embeddings.base import DocumentEmbeddings, Embeddings, TokenEmbeddings
from stackner.embeddings.stacked import StackedEmbeddings
from stackner.nn.dropout import RowDropout
from stackner.nn.recurrent import recurrent_layers
from stackner.nn.training_products import linear
from stackner.runtime.network import TunedEncoder

Stack = TokenEmbeddings | Iterable[TokenEmbeddings]
_REDUCTIONS = ("mean", "max", "min")


class _OverTokens(DocumentEmbeddings):
    """Token embeddings, an optional linear layer, any recurrent layers, then pooling."""

    def _build(self, embeddings: Stack, dropout: RowDropout) -> int:
        parts = [embeddings] if isinstance(embeddings, TokenEmbeddings) else list(embeddings)
        self.arguments["embeddings"] = parts
        self.embeddings = StackedEmbeddings(parts)
        self.reads_context = self.embeddings.reads_context
        self.dropout = dropout
        self.reprojection: nn.Linear | None = None
        self.encoder = nn.ModuleList()
        return self.embeddings.embedding_length

    def parts(self) -> list[Embeddings]:
        return self.embeddings.parts()

    def forward(self, batch: Batch) -> Tensor:
        return self.combine(self.embeddings(batch), batch)

    def combine(self, rows: Tensor, batch: Batch) -> Tensor:
        rows = self.dropout(rows, batch.lengths)
        if self.reprojection is not None:
            rows = linear(rows, self.reprojection.weight, self.reprojection.bias)
        for layer in self.encoder:
            rows = self.dropout(layer(rows, batch.lengths), batch.lengths, whole_words=False)
        return self._pool(rows.float(), batch.lengths)

    def tuned(self, precision: str) -> Callable[[Batch], Tensor]:
        encode = TunedEncoder(self.embeddings, self.reprojection, list(self.encoder), precision)
        return lambda batch: self._pool(torch.from_numpy(np.hstack(encode(batch))), batch.lengths)

    def _pool(self, rows: Tensor, lengths: np.ndarray) -> Tensor:
        """`[tokens, width]` to `[sentences, embedding_length]`."""
        stops, pooling = lengths.cumsum(), self.arguments["pooling"]
        if pooling in _REDUCTIONS:
            owners = torch.from_numpy(np.repeat(np.arange(len(lengths)), lengths)).to(rows.device)
            pooled = rows.new_zeros(len(lengths), rows.shape[1])
            reduction = pooling if pooling == "mean" else f"a{pooling}"
            places = owners[:, None].expand_as(rows)
            return pooled.scatter_reduce(0, places, rows, reduction, include_self=False)
        if self.arguments["bidirectional"]:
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
        if pooling not in _REDUCTIONS or fine_tune_mode not in ("none", "linear"):
            raise ValueError("pooling is mean, max or min, and fine_tune_mode is none or linear.")
        width = self.embedding_length = self._build(embeddings, RowDropout(0, 0, 0))
        if fine_tune_mode == "linear":
            self.reprojection = nn.Linear(width, width)
            self.reprojection.load_state_dict(
                {"weight": torch.eye(width), "bias": torch.zeros(width)}
            )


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
    ) -> None:
        super().__init__()
        if pooling not in ("last", *_REDUCTIONS):
            raise ValueError(f"Unknown pooling {pooling!r}. Use last, {', '.join(_REDUCTIONS)}.")
        width = self._build(embeddings, RowDropout(dropout, word_dropout, locked_dropout))
        if reproject_words:
            self.reprojection = nn.Linear(width, reproject_words_dimension or width)
            width = self.reprojection.out_features
        self.encoder = recurrent_layers(rnn_type, width, hidden_size, rnn_layers, bidirectional)
        ends = 2 if bidirectional and pooling == "last" else 1
        self.embedding_length = hidden_size * (1 + bidirectional) * ends
