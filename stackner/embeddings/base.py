"""The interface of every embedding: a batch in, one row per token or per sentence out."""

import uuid
from collections.abc import Callable, Iterable
from typing import Any, Self

import torch
from torch import Tensor

from stackner.data import Sentence
from stackner.data.batch import Batch, as_sentences, batches_of
from stackner.nn.component import Component
from stackner.nn.model import without_dropout
from stackner.runtime import network  # noqa: F401  it has the forms of document embeddings
from stackner.runtime.embeddings import embedder, has_form
from stackner.runtime.threads import calling_torch
from stackner.storage.saveable import is_ours


class Embeddings(Component):
    """A subclass sets `embedding_length` and defines `forward`; it then stacks and saves."""

    embedding_length: int
    # Whether a sentence's rows depend on `sentence.context`.
    reads_context = False
    # Whether int8 changes these vectors too little to matter, even to training.
    suits_int8 = False
    # The rate at which to train these weights, where the usual one would wreck them.
    learning_rate: float | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "forward" in vars(cls) and "tuned" not in vars(cls):  # a faster form is of the old one
            cls.tuned = Embeddings.tuned  # type: ignore[method-assign]

    def __init__(self) -> None:
        super().__init__()
        self._key = uuid.uuid4().hex  # names this object's vectors on a sentence

    def forward(self, batch: Batch) -> Tensor:
        """`[rows, embedding_length]`. A sentence's rows must not depend on its batch mates."""
        raise NotImplementedError

    @property
    def is_frozen(self) -> bool:
        """Whether training leaves these vectors as they are, so that they can be cached."""
        return not any(parameter.requires_grad for parameter in self.parameters())

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.is_frozen)

    def parts(self) -> list[Embeddings]:
        """The embeddings whose rows, side by side, are the input of `combine`."""
        return [self]

    def combine(self, rows: Tensor, batch: Batch) -> Tensor:
        """What `forward` gives, from the rows of `parts`, which training may have cached."""
        return rows

    def tuned(self, precision: str) -> Callable[[Batch], Tensor]:
        """A faster `forward` for prediction on a CPU, valid until the weights change."""
        if not has_form(part := self.as_part()):
            return lambda batch: without_dropout(self)(batch)
        embed = embedder(part, precision).embed
        return lambda batch: torch.from_numpy(embed(batch))

    @property
    def has_own_forward(self) -> bool:
        """Whether a user's class computes the vectors otherwise than the class that it extends."""
        ours: Any = next(filter(is_ours, type(self).__mro__))
        methods = ("forward", "combine")
        return any(getattr(type(self), name) is not getattr(ours, name) for name in methods)

    def rows_per_sentence(self, batch: Batch) -> list[int]:
        raise NotImplementedError

    def _vectors_on(self, sentence: Sentence) -> dict[str, Tensor]:
        raise NotImplementedError

    def embed(self, sentences: Sentence | Iterable[Sentence]) -> list[Sentence]:
        """Set `embedding` on every token, or sentence, after any vectors that it already has."""
        embedded, module = list(as_sentences(sentences)), without_dropout(self)
        with calling_torch():
            for _, batch in batches_of(embedded, by_passage=self.reads_context):
                split = module(batch).split(self.rows_per_sentence(batch))
                for sentence, rows in zip(batch.sentences, split, strict=True):
                    # A copy, so that keeping one sentence does not keep its whole batch.
                    self._vectors_on(sentence)[self._key] = rows.clone()
        return embedded


class TokenEmbeddings(Embeddings):
    """One row per token."""

    def rows_per_sentence(self, batch: Batch) -> list[int]:
        return batch.lengths.tolist()

    def _vectors_on(self, sentence: Sentence) -> dict[str, Tensor]:
        return sentence.token_vectors


class DocumentEmbeddings(Embeddings):
    """One row per sentence, which may be a text of any length."""

    def rows_per_sentence(self, batch: Batch) -> list[int]:
        return [1] * len(batch.sentences)

    def _vectors_on(self, sentence: Sentence) -> dict[str, Tensor]:
        return sentence.own_vectors
