"""One batch of sentences as models read it, and the grouping of sentences into batches."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from stackner.data import Sentence
from stackner.normalize import normalize_words


class Batch:
    """Non-empty sentences. Every tensor about them has one row per token, in this order."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self.sentences = sentences
        self.lengths = np.array([len(sentence.words) for sentence in sentences], np.int64)

    @cached_property
    def sentence_words(self) -> list[list[str]]:
        return [normalize_words(sentence.words) for sentence in self.sentences]

    @cached_property
    def words(self) -> list[str]:
        return list(chain.from_iterable(self.sentence_words))


def as_sentences(sentences: Sentence | Iterable[Sentence]) -> Iterator[Sentence]:
    """One sentence or many, checked one by one."""
    is_single = isinstance(sentences, Sentence | str | bytes) or not isinstance(sentences, Iterable)
    for item in [sentences] if is_single else sentences:
        if not isinstance(item, Sentence):
            remedy = " For raw text, call `tag(text)` or wrap it: `Sentence(text)`."
            raise TypeError(
                f"Expected a Sentence or an iterable of them, but got {type(item).__name__}."
                + remedy * isinstance(item, str)
            )
        yield item


def group_by_size(
    sizes: Sequence[float], budget: float, most: int | None = None, padded: bool = True
) -> list[list[int]]:
    """Indices, largest first, in groups of at most `most` items whose size is within `budget`.

    A padded group costs its largest item for each member. An item over budget is on its own.
    """
    groups: list[list[int]] = []
    cost = 0.0
    for index in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        if groups:
            cost += sizes[groups[-1][0] if padded else index]
        if not groups or cost > budget or len(groups[-1]) == most:
            groups.append([])
            cost = sizes[index]
        groups[-1].append(index)
    return groups


def batches_of(
    sentences: Sequence[Sentence], budget: int = 2048
) -> Iterator[tuple[list[int], Batch]]:
    """The non-empty sentences in batches of at most `budget` padded tokens, with their indices."""
    for group in group_by_size([len(sentence) for sentence in sentences], budget):
        if indices := [index for index in group if len(sentences[index])]:
            yield indices, Batch([sentences[index] for index in indices])
