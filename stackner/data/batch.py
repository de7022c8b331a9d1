"""One batch of sentences as models read it, and the grouping of sentences into batches."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from stackner.data import Sentence
from stackner.data.sentence import require_text
from stackner.text.normalize import normalize, normalize_words


class Batch:
    """Non-empty sentences. Every tensor about them has one row per token, in this order."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self.sentences = sentences
        self.lengths = np.array([len(sentence.words) for sentence in sentences], np.int64)
        # The words as models read them: by sentence, joined by spaces, and all in one list.
        self.sentence_words = [sentence.words for sentence in sentences]
        self.texts = list(map(" ".join, self.sentence_words))
        for index, text in enumerate(self.texts):
            if normalize(text) is not text:  # plain text comes back as it is
                self.sentence_words[index] = words = normalize_words(self.sentence_words[index])
                self.texts[index] = " ".join(words)
        self.words = list(chain.from_iterable(self.sentence_words))
        self.word_sizes = np.fromiter(map(len, self.words), np.int64, len(self.words))

    def passages(
        self, with_context: bool = True
    ) -> Iterator[tuple[list[list[str]], np.ndarray, np.ndarray]]:
        """Each passage's words by sentence; where this batch's tokens are in it; and their rows.

        A sentence with no context is a passage of its own.
        """
        stops = self.lengths.cumsum()
        for members in _passage_members(self.sentences, with_context):
            rows = np.concatenate(
                [np.arange(stops[i] - self.lengths[i], stops[i]) for i in members]
            )
            contexts = [context for i in members if (context := self.sentences[i].context)]
            if not (contexts and with_context):
                yield [self.sentence_words[members[0]]], np.arange(len(rows)), rows
                continue
            passage = contexts[0].passage
            edges = np.cumsum([0, *map(len, passage)])
            places = [np.arange(edges[at], edges[at + 1]) for _, at in contexts]
            yield list(map(normalize_words, passage)), np.concatenate(places), rows


def _passage_members(sentences: Sequence[Sentence], with_context: bool = True) -> list[list[int]]:
    members: dict[object, list[int]] = {}
    for index, sentence in enumerate(sentences):
        context = sentence.context if with_context else None
        members.setdefault(id(context.passage) if context else (index,), []).append(index)
    return list(members.values())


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


def as_texts(texts: Iterable[str]) -> Iterator[str]:
    """What `pipe` was given, checked one by one."""
    if isinstance(texts, str | bytes):
        raise TypeError("pipe expects an iterable of texts. For one text, call `tag(text)`.")
    return map(require_text, texts)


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


def group_by_passage(
    sentences: Sequence[Sentence], sizes: Sequence[float], budget: float
) -> list[list[int]]:
    """Indices in groups of about `budget`, with a passage never split: it is read as a whole."""
    passages = _passage_members(sentences)
    totals = [sum(sizes[index] for index in members) for members in passages]
    return [
        [index for passage in group for index in passages[passage]]
        for group in group_by_size(totals, budget, padded=False)
    ]


def batches_of(
    sentences: Sequence[Sentence], budget: int = 2048, by_passage: bool = False
) -> Iterator[tuple[list[int], Batch]]:
    """The non-empty sentences in batches of about `budget` padded tokens, with their indices."""
    sizes = [len(sentence) for sentence in sentences]
    groups = (
        group_by_passage(sentences, sizes, budget) if by_passage else group_by_size(sizes, budget)
    )
    for group in groups:
        if indices := [index for index in group if sizes[index]]:
            yield indices, Batch([sentences[index] for index in indices])
