"""Scoring a sentence of any length in bounded memory, by overlapping windows."""

from itertools import pairwise

import numpy as np

from stackner.data import Sentence
from stackner.data.batch import Batch
from stackner.runtime.prediction import Network

# In tokens. No natural sentence is this long, so windows change no ordinary result.
_LONGEST_WHOLE = 10_000
_WINDOW = 1_000
_MARGIN = 64
_WINDOWS_AT_ONCE = 12


def scores_in_windows(network: Network, batch: Batch, by_token: bool) -> np.ndarray:
    """Each token is scored in one window, with a margin to either side. A whole text gets the
    mean of its windows' scores.
    """
    if batch.lengths.max() <= _LONGEST_WHOLE:
        return network(batch)
    if len(batch.sentences) > 1:
        alone = [Batch([sentence]) for sentence in batch.sentences]
        return np.concatenate([scores_in_windows(network, each, by_token) for each in alone])
    (sentence,), kept = batch.sentences, []
    edges = np.linspace(0, len(sentence), len(sentence) // _WINDOW + 1).astype(int).tolist()
    cores = list(pairwise(edges))
    for start in range(0, len(cores), _WINDOWS_AT_ONCE):
        group = cores[start : start + _WINDOWS_AT_ONCE]
        windows = Batch([excerpt(sentence, a - _MARGIN, b + _MARGIN) for a, b in group])
        rows = network(windows)
        if not by_token:
            kept.append(rows)
            continue
        for (first, stop), own in zip(
            group, np.split(rows, windows.lengths.cumsum()), strict=False
        ):
            kept.append(own[min(first, _MARGIN) :][: stop - first])
    joined = np.concatenate(kept)
    return joined if by_token else joined.mean(0, keepdims=True)


def excerpt(sentence: Sentence, first: int, stop: int) -> Sentence:
    first = max(first, 0)
    part = Sentence(sentence.words[first:stop])
    for name, places in sentence.layers.items():  # an embedding may read the tokens' labels
        part.layers[name] = {at - first: places[at] for at in range(first, stop) if at in places}
    return part
