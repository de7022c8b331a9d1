"""Active learning: the texts of a stream that are most worth labelling, by doubt and variety.

A text is worth the model's doubt about each of its words, for the number of words to be read.
A word counts for more if it is doubtful all over the pool, and for less each time it is labelled.
"""

import heapq
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from stackner.data import Document, Sentence
from stackner.data.context import documents_of
from stackner.data.splits import wording
from stackner.data.streams import windows
from stackner.models import Classifier

_LEAST_DOUBT = 0.02  # below this, a word is not worth remembering
_COST_OF_A_TEXT = 2  # in words: opening a text takes time too
# What is left of a word's worth after each text that holds it is chosen, or was labelled before.
_LEFT_IF_CHOSEN, _LEFT_IF_LABELLED = 0.1, 0.9
# A word's worth grows as this power of the doubt about it in so many words of the pool.
_FREQUENCY_POWER, _PER_WORDS = 0.75, 100_000
# Words are hashed and texts shortlisted, so that memory does not grow with the pool.
_BUCKETS = 1 << 21
_SHORTEST_LIST, _LISTED_PER_CHOSEN = 1000, 4


class _Candidate(NamedTuple):
    item: Any
    wording: str
    doubts: dict[int, float]  # by each doubtful word's bucket
    cost: int


def select[Item](
    model: Classifier,
    pool: Iterable[Item],
    count: int,
    labelled: Iterable[Sentence] = (),
    text_of: Callable[[Item], str] = str,
    size_of: Callable[[Item], int] | None = None,
) -> list[Item]:
    """At most `count` distinct items of `pool`, best first, and none whose text is `labelled`.

    `size_of` is the room that an item takes, in characters, if it is more than its text.
    """
    shortlist = _Shortlist(max(_SHORTEST_LIST, _LISTED_PER_CHOSEN * count), list(labelled))
    tokenization = getattr(model, "tokenization", "conll")
    for items in windows(pool, size_of or (lambda item: len(text_of(item)))):
        texts = [Document(text_of(item), model.splits_sentences, tokenization) for item in items]
        fresh = [
            (item, text.sentences)
            for item, text in zip(items, texts, strict=True)
            if not shortlist.is_labelled(text.sentences)
        ]
        doubts = _doubts(model, [sentence for _, sentences in fresh for sentence in sentences])
        for item, sentences in fresh:
            shortlist.consider(item, sentences, [next(doubts) for _ in sentences])
    return [candidate.item for candidate, _ in shortlist.best(count)]


def _doubts(model: Classifier, sentences: list[Sentence]) -> Iterator[list[float]]:
    """For each sentence, how many of each token's labels are expected to be wrong."""
    for sentence, found in zip(sentences, model.predictions(sentences), strict=True):
        chances = found.distributions
        if not sentence.words:
            yield []
        elif getattr(model, "multi_label", False):
            yield np.minimum(chances, 1 - chances).sum(1).tolist() * len(sentence)
        else:  # a classifier has one row for the whole text
            yield (1 - chances.max(1)).tolist() * (len(sentence) // len(chances))


def _bucket(word: str) -> int:
    return zlib.crc32(word.lower().encode(errors="replace")) % _BUCKETS


def _wording(sentences: list[Sentence]) -> str:
    return "".join(map(wording, sentences))


class _Shortlist:
    """The best candidates so far. Whenever it has doubled, it is cut back to `size`."""

    def __init__(self, size: int, labelled: list[Sentence]) -> None:
        self._size = size
        self._candidates: dict[str, _Candidate] = {}
        self._entry_worth = -1.0
        self._words = 0
        self._total_doubts = np.zeros(_BUCKETS, np.float32)
        self._labelled = {"", *map(wording, labelled), *map(_wording, documents_of(labelled))}
        self._uses = Counter(word for each in labelled for word in set(map(_bucket, each.words)))

    def is_labelled(self, sentences: list[Sentence]) -> bool:
        wordings = list(map(wording, sentences))
        return "".join(wordings) in self._labelled or self._labelled.issuperset(wordings)

    def consider(self, item: Any, sentences: list[Sentence], doubts: list[list[float]]) -> None:
        own: dict[int, float] = {}
        for sentence, row in zip(sentences, doubts, strict=True):
            for word, doubt in zip(sentence.words, row, strict=True):
                if doubt > _LEAST_DOUBT and doubt > own.get(bucket := _bucket(word), 0):
                    own[bucket] = doubt
        length = sum(map(len, doubts))
        self._words += length
        worth, cost = 0.0, length + _COST_OF_A_TEXT
        for bucket, doubt in own.items():
            self._total_doubts[bucket] += doubt
            worth += doubt * self._weight(bucket)
        if worth / cost > self._entry_worth:
            key = _wording(sentences)
            self._candidates.setdefault(key, _Candidate(item, key, own, cost))
        if len(self._candidates) >= 2 * self._size:
            kept = self.best(self._size)
            self._candidates = {candidate.wording: candidate for candidate, _ in kept}
            self._entry_worth = kept[-1][1]

    def _weight(self, bucket: int) -> float:
        frequency = self._total_doubts.item(bucket) * min(1, _PER_WORDS / self._words)
        return (1 + frequency) ** _FREQUENCY_POWER * _LEFT_IF_LABELLED ** self._uses[bucket]

    def best(self, count: int) -> list[tuple[_Candidate, float]]:
        """Chosen greedily, each with its worth beside those before it."""
        candidates = list(self._candidates.values())
        buckets = {bucket for candidate in candidates for bucket in candidate.doubts}
        weights = {bucket: self._weight(bucket) for bucket in buckets}

        def worth(index: int) -> float:
            _, _, doubts, cost = candidates[index]
            return sum(doubt * weights[bucket] for bucket, doubt in doubts.items()) / cost

        # Worth only falls, so a candidate needs a new one only when it comes to the top.
        heap = sorted((-worth(index), index) for index in range(len(candidates)))
        chosen: list[tuple[_Candidate, float]] = []
        while heap and len(chosen) < count:
            earlier, index = heapq.heappop(heap)
            if (now := worth(index)) < -earlier:
                heapq.heappush(heap, (-now, index))
                continue
            chosen.append((candidates[index], now))
            for bucket in candidates[index].doubts:
                weights[bucket] *= _LEFT_IF_CHOSEN
        return chosen
