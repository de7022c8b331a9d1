"""From a batch's scores to its sentences' labels."""

from itertools import pairwise

import numpy as np

from stackner.data.tagset import FORBIDDEN, TagSet
from stackner.runtime.chain import Chain
from stackner.runtime.prediction import Decoder, Prediction


def tag_decoder(tagset: TagSet, transitions: np.ndarray | None) -> Decoder:
    """Without a CRF's `transitions`, it still keeps to well-formed sequences of tags."""
    table = ~tagset.allowed() * np.float32(FORBIDDEN)
    chain = Chain(table if transitions is None else table + transitions, tagset.continuations)

    def decode(emissions: np.ndarray, lengths: np.ndarray) -> list[Prediction]:
        path, marginals, opening, closing = chain.decode(emissions, lengths)
        edges = np.concatenate([[0], lengths.cumsum()])
        firsts, stops, kinds = tagset.decode_batch(path, edges)
        scores = np.exp(np.minimum(opening[firsts] + closing[stops - 1], 0)).tolist()
        starts = edges[edges.searchsorted(firsts, "right") - 1]
        spans = list(zip((firsts - starts).tolist(), (stops - starts).tolist(), kinds, strict=True))
        cuts = zip(
            pairwise(firsts.searchsorted(edges).tolist()), pairwise(edges.tolist()), strict=True
        )
        return [
            Prediction(spans[a:b], scores[a:b], marginals[start:end], emissions[start:end])
            for (a, b), (start, end) in cuts
        ]

    return decode


def class_decoder(names: list[str], threshold: float | None) -> Decoder:
    """The likeliest class or, with a `threshold`, each class that is likelier than that."""

    def decode(emissions: np.ndarray, lengths: np.ndarray) -> list[Prediction]:
        if threshold is None:
            chances = np.exp(emissions - emissions.max(1, keepdims=True))
            chances /= chances.sum(1, keepdims=True)
        else:
            chances = np.exp(-np.logaddexp(0, -emissions))
        predictions = []
        for index, row in enumerate(chances.tolist()):
            chosen = [row.index(max(row))]
            if threshold is not None:
                chosen = [at for at, chance in enumerate(row) if chance > threshold]
            labels, own = [(0, 1, names[at]) for at in chosen], slice(index, index + 1)
            picked = [row[at] for at in chosen]
            predictions.append(Prediction(labels, picked, chances[own], emissions[own]))
        return predictions

    return decode
