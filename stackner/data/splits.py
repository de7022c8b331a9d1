"""Held-out sentences that do not flatter a score: no document or sentence is on both sides."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from stackner.data.context import documents_of
from stackner.data.sentence import Sentence

logger = logging.getLogger("stackner")

# Documents stay whole as long as one that is held out leaves this share to train on.
_LEAST_TRAINED_SHARE = 2 / 3


def hold_out(sentences: Sequence[Sentence], size: int) -> tuple[list[Sentence], list[Sentence]]:
    """About `size` sentences and the rest, both in their order. The rest keeps every label."""
    largest = len(sentences) * (1 - _LEAST_TRAINED_SHARE)
    chosen: set[int] = set()
    for groups in _groupings(sentences):
        random.Random(0).shuffle(groups)
        left = _labels(sentences, range(len(sentences)))
        spare = [group for group in groups if len(group) <= largest]
        chosen = set()
        # Those that are too large come last, smallest first, in case no others will do.
        for group in sorted(spare, key=lambda group: max(len(group), size)):
            if len(chosen) + len(group) <= size or 2 * len(chosen) < size:
                labels = _labels(sentences, group)
                if all(left[label] > count for label, count in labels.items()):
                    chosen.update(group)
                    left.subtract(labels)
        trained = {wording(each) for at, each in enumerate(sentences) if at not in chosen}
        chosen = {at for at in chosen if wording(sentences[at]) not in trained}
        if 2 * len(chosen) >= size:
            break
    return (
        [sentence for at, sentence in enumerate(sentences) if at in chosen],
        [sentence for at, sentence in enumerate(sentences) if at not in chosen],
    )


def folds_of(sentences: Sequence[Sentence], count: int, seed: int = 0) -> list[list[int]]:
    """Indices in at most `count` folds of like size, over which each label is spread."""
    for groups in _groupings(sentences):
        if max(map(len, groups), default=0) <= 1.5 * len(sentences) / count:
            break
    random.Random(seed).shuffle(groups)
    totals = _labels(sentences, range(len(sentences)))

    def difficulty(group: list[int]) -> tuple[int, int, tuple[str, str]]:
        counts = [(totals[label], label) for label in _labels(sentences, group)]
        return -len(group), *min(counts, default=(len(sentences), ("", "")))

    folds: list[list[int]] = [[] for _ in range(count)]
    for group in sorted(groups, key=difficulty):  # large groups first, then by their rarest label
        min(folds, key=len).extend(group)
    return [sorted(fold) for fold in folds if fold]


def wording(sentence: Sentence) -> str:
    """What two copies of a sentence share, whatever their spacing and letter case."""
    return "".join(sentence.words).casefold()


def _groupings(sentences: Sequence[Sentence]) -> Iterator[list[list[int]]]:
    """Ways to group the indices, from the strictest to one that nearly any corpus allows."""
    documents: list[Hashable] = [
        number for number, document in enumerate(documents_of(sentences)) for _ in document
    ]
    # Sentences of a Document, or of a shuffled corpus, know their neighbours only this way.
    passages: list[Hashable] = [
        id(sentence.context.passage if sentence.context else sentence) for sentence in sentences
    ]
    wordings: list[Hashable] = list(map(wording, sentences))
    yield _connected(documents, passages, wordings)
    yield _connected(documents, passages)  # a signature or dateline may join every document
    if min(len(set(documents)), len(set(passages))) < len(sentences):
        logger.warning(
            "There are too few documents to hold out whole ones, so held-out sentences share "
            "documents with training ones, which flatters their score."
        )
    yield _connected(wordings)


def _connected(*keys: list[Hashable]) -> list[list[int]]:
    """Groups of the indices that share a value in any of the lists, directly or through others."""
    parents = list(range(len(keys[0])))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for values in keys:
        firsts: dict[Hashable, int] = {}
        for index, value in enumerate(values):
            parents[root(index)] = root(firsts.setdefault(value, index))
    groups = defaultdict(list)
    for index in range(len(parents)):
        groups[root(index)].append(index)
    return list(groups.values())


def _labels(sentences: Sequence[Sentence], indices: Sequence[int]) -> Counter[tuple[str, str]]:
    """By layer and value."""
    return Counter(
        (layer, value)
        for index in indices
        for layer, places in sentences[index].layers.items()
        for labels in places.values()
        for value, _ in labels
    )
