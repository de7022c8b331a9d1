"""A trainable vector for each item of a vocabulary."""

from collections import Counter
from typing import Any

import torch
from torch import Tensor, nn

from stackner.data import Corpus, Dictionary
from stackner.data.batch import Batch
from stackner.data.corpus import require_layer
from stackner.embeddings.base import TokenEmbeddings
from stackner.runtime.words import one_hot_items


class OneHotEmbeddings(TokenEmbeddings):
    """Looks up each token's text or, with `field`, its label in that layer. Case matters."""

    def __init__(
        self, vocab_dictionary: Dictionary, field: str = "text", embedding_length: int = 300
    ) -> None:
        super().__init__()
        # A copy with an unknown item: later changes to the caller's must not outgrow the table.
        self.vocab_dictionary = Dictionary(items=vocab_dictionary)
        self.field = field
        self.embedding_length = embedding_length
        self.table = nn.Embedding(len(self.vocab_dictionary), embedding_length)
        nn.init.normal_(self.table.weight, std=0.1)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"vocab_dictionary": self.vocab_dictionary, "field": self.field}

    @classmethod
    def from_corpus(
        cls, corpus: Corpus, field: str = "text", min_freq: int = 3, embedding_length: int = 300
    ) -> OneHotEmbeddings:
        """With the items that occur at least `min_freq` times in `corpus.train`."""
        if field != "text":
            require_layer(corpus.train, field)
        counts = Counter(one_hot_items(Batch(corpus.train), field))
        items = [item for item, count in counts.most_common() if count >= min_freq]
        return cls(Dictionary(items=items), field, embedding_length)

    def forward(self, batch: Batch) -> Tensor:
        indices = self.vocab_dictionary.item2idx
        rows = [indices.get(item, 0) for item in one_hot_items(batch, self.field)]
        return self.table(torch.tensor(rows, device=self.table.weight.device))
