"""The interface of every embedding: a batch in, one row per token out."""

import uuid
from collections.abc import Callable, Iterable

from torch import Tensor

from stackner.batch import Batch, as_sentences, batches_of
from stackner.component import Component
from stackner.data import Sentence
from stackner.model import evaluating


class TokenEmbeddings(Component):
    """A subclass sets `embedding_length` and defines `forward`; it then stacks and saves."""

    embedding_length: int

    def __init__(self) -> None:
        super().__init__()
        self._key = uuid.uuid4().hex  # names this object's vectors on a sentence

    def forward(self, batch: Batch) -> Tensor:
        """`[tokens, embedding_length]`. A sentence's rows must not depend on its batch mates."""
        raise NotImplementedError

    @property
    def is_frozen(self) -> bool:
        """Whether training leaves these vectors as they are, so that they can be cached."""
        return not any(parameter.requires_grad for parameter in self.parameters())

    def train(self, mode: bool = True) -> "TokenEmbeddings":
        return super().train(mode and not self.is_frozen)

    def parts(self) -> list["TokenEmbeddings"]:
        """The embeddings whose rows, side by side, make up this one's."""
        return [self]

    def tuned(self, precision: str) -> Callable[[Batch], Tensor]:
        """A faster `forward` for prediction on a CPU, valid until the weights change."""
        return self

    def embed(self, sentences: Sentence | Iterable[Sentence]) -> list[Sentence]:
        """Set `token.embedding` on every token, after any vectors that it already has."""
        embedded = list(as_sentences(sentences))
        with evaluating(self):
            for _, batch in batches_of(embedded):
                split = self(batch).split(batch.lengths.tolist())
                for sentence, rows in zip(batch.sentences, split, strict=True):
                    # A copy, so that keeping one sentence does not keep its whole batch.
                    sentence.token_vectors[self._key] = rows.clone()
        return embedded
