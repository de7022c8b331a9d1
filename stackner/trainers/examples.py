"""Sentences with their targets, ready to be cut into batches."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from stackner.data import Sentence
from stackner.data.batch import group_by_passage, group_by_size
from stackner.models import Classifier
from stackner.trainers.vector_cache import VectorCache

# Padded tokens per sentence of a batch: a few very long sentences make a batch of their own.
_TOKENS_PER_SENTENCE = 128

Example = tuple[Sentence, np.ndarray]


class Examples:
    """The targets are all gold indices, or all probabilities."""

    def __init__(self, model: Classifier, examples: Sequence[Example]) -> None:
        self.model = model
        self.sentences = [sentence for sentence, _ in examples]
        self.targets = [target for _, target in examples]
        self._vectors = VectorCache(model.embeddings, self.sentences, model.device, is_rough=True)

    def batches(self, order: np.ndarray, size: int) -> list[list[int]]:
        """The examples in `order`, grouped by length; the order decides between equals."""
        chosen = [self.sentences[index] for index in order]
        lengths = [len(sentence) for sentence in chosen]
        if self.model.embeddings.reads_context:
            groups = group_by_passage(chosen, lengths, size * sum(lengths) / max(len(chosen), 1))
        else:
            groups = group_by_size(lengths, size * _TOKENS_PER_SENTENCE, size)
        return [order[group].tolist() for group in groups]

    def rows(self, indices: Sequence[int]) -> int:
        return sum(len(self.targets[index]) for index in indices)

    def loss(self, indices: Sequence[int]) -> tuple[Tensor, Tensor, np.ndarray]:
        """The summed loss, the scores that it is of, and the sentences' lengths."""
        batch, vectors = self._vectors(indices)
        emissions = self.model(batch, vectors)
        targets = np.concatenate([self.targets[index] for index in indices])
        return self.model.loss(emissions, batch.lengths, targets), emissions, batch.lengths
