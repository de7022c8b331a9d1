"""A second look at a document's doubtful names, in the light of their other mentions."""

from collections import defaultdict

import numpy as np

from stackner.data import Sentence
from stackner.data.tagset import TagSet
from stackner.runtime.prediction import Prediction

# A sentence whose every token is at least this sure of its tag is left as it is.
_SURE = 0.98


def swayed_emissions(
    documents: list[list[Sentence]], predictions: list[Prediction], tagset: TagSet, weight: float
) -> dict[int, np.ndarray]:
    """New scores for some predictions, by index. A word's tags of each type gain `weight` times the
    belief, averaged over other sentences of its document, that it is part of a name of that type.
    """
    changed: dict[int, np.ndarray] = {}
    start = 0
    for document in documents:
        if len(document) > 1:
            own = predictions[start : start + len(document)]
            for index, votes in _votes(document, own, tagset).items():
                changed[start + index] = own[index].emissions + weight * votes
        start += len(document)
    return changed


def _votes(
    document: list[Sentence], predictions: list[Prediction], tagset: TagSet
) -> dict[int, np.ndarray]:
    """`[tokens, tags]` for each sentence that has a doubtful word named in another."""
    # word -> sentence -> (type, score)
    mentions: dict[str, dict[int, tuple[str, float]]] = defaultdict(dict)
    for index, (sentence, found) in enumerate(zip(document, predictions, strict=True)):
        for (first, stop, kind), score in zip(found.spans, found.scores, strict=True):
            words = sentence.words[first:stop]
            # "Bank of Oslo" says little about "Oslo", and less than the name as a whole.
            for word in words:
                if word[:1].isupper():
                    mentions[word.lower()][index] = (kind, score)
    of_type = dict(zip(tagset.types, tagset.roles.sum(2).T, strict=True))
    totals: dict[str, np.ndarray] = {}
    votes: dict[int, np.ndarray] = {}
    for index, (sentence, found) in enumerate(zip(document, predictions, strict=True)):
        for row in np.flatnonzero(found.distributions.max(1, initial=0) < _SURE).tolist():
            word = sentence.words[row]
            named = mentions.get(word.lower(), {}) if word[:1].isupper() else {}
            if others := len(named) - (index in named):
                if word not in totals:
                    totals[word] = np.sum([of_type[k] * score for k, score in named.values()], 0)
                own = of_type[named[index][0]] * named[index][1] if index in named else 0
                rows = votes.setdefault(index, np.zeros_like(found.emissions))
                rows[row] = (totals[word] - own) / (others + 0.5)
    return votes
