"""A second look at a document's doubtful names, in the light of their other mentions."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from stackner.data import Sentence
from stackner.data.tagset import TagSet
from stackner.runtime.prediction import NOTHING, Prediction

# A sentence whose every token is at least this sure of its tag is left as it is.
_SURE = 0.98


def swayed_emissions(
    documents: list[list[Sentence]], predictions: list[Prediction], tagset: TagSet, weight: float
) -> dict[int, np.ndarray]:
    """New scores for some predictions, by index. A word's tags of each type gain `weight` times the
    belief, averaged over other sentences of its document, that it is part of a name of that type.
    """
    of_type = dict(zip(tagset.types, tagset.roles.sum(2).T, strict=True))
    changed: dict[int, np.ndarray] = {}
    start = 0
    for document in documents:
        if len(document) > 1:
            own = predictions[start : start + len(document)]
            for index, row, votes in _votes(document, own, of_type):
                if start + index not in changed:
                    changed[start + index] = own[index].emissions.copy()
                changed[start + index][row] += weight * votes
        start += len(document)
    return changed


def _votes(
    document: list[Sentence], predictions: list[Prediction], of_type: dict[str, np.ndarray]
) -> Iterator[tuple[int, int, np.ndarray]]:
    """The sentence, the token and `[tags]` for each doubtful word that another sentence names."""
    if not (doubtful := _doubtful_names(document, predictions)):
        return
    # word -> sentence -> (type, score)
    mentions: dict[str, dict[int, tuple[str, float]]] = {word: {} for *_, word in doubtful}
    for index, (sentence, found) in enumerate(zip(document, predictions, strict=True)):
        for (first, stop, kind), score in zip(found.spans, found.scores, strict=True):
            for word in sentence.words[first:stop]:
                if (named := mentions.get(word.lower())) is not None and word[:1].isupper():
                    named[index] = (kind, score)
    totals: dict[str, np.ndarray] = {}
    for index, row, word in doubtful:
        named = mentions[word]
        if others := len(named) - (index in named):
            if word not in totals:
                totals[word] = np.add.reduce([of_type[k] * score for k, score in named.values()])
            own = of_type[named[index][0]] * named[index][1] if index in named else 0
            yield index, row, (totals[word] - own) / (others + 0.5)


def _doubtful_names(
    document: list[Sentence], predictions: list[Prediction]
) -> list[tuple[int, int, str]]:
    """The sentence, the token and the lower-cased word of each that has a capital."""
    edges = list(accumulate((len(sentence.words) for sentence in document), initial=0))
    if not edges[-1]:
        return []
    chances = np.concatenate([each.distributions for each in predictions if each is not NOTHING])
    is_doubtful = np.ones(edges[-1], bool)
    is_doubtful[np.flatnonzero(chances >= _SURE) // chances.shape[1]] = False
    doubtful = []
    for at in np.flatnonzero(is_doubtful).tolist():
        index = bisect_right(edges, at) - 1
        if (word := document[index].words[at - edges[index]])[:1].isupper():
            doubtful.append((index, at - edges[index], word.lower()))
    return doubtful
