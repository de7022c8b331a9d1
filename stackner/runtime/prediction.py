"""What a model finds in a sentence, before it is written there as labels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stackner.data.batch import Batch
from stackner.schemes import TokenSpan


class Prediction(NamedTuple):
    """The labels of one sentence. A label of the whole sentence is the span `(0, 1)`."""

    spans: list[TokenSpan]
    scores: list[float]
    distributions: np.ndarray  # [rows, outputs]: probabilities
    emissions: np.ndarray  # [rows, outputs]: what they were computed from


Network = Callable[[Batch], np.ndarray]
Decoder = Callable[[np.ndarray, np.ndarray], list[Prediction]]


NOTHING = Prediction([], [], np.zeros((0, 0)), np.zeros((0, 0)))


def above(threshold: float, predictions: list[Prediction]) -> list[Prediction]:
    if not 0 <= threshold <= 1:
        raise ValueError(f"threshold is a probability from 0 to 1, not {threshold}.")
    for index, found in enumerate(predictions if threshold else ()):
        kept = [at for at, score in enumerate(found.scores) if score >= threshold]
        spans, scores = [found.spans[at] for at in kept], [found.scores[at] for at in kept]
        predictions[index] = found._replace(spans=spans, scores=scores)
    return predictions
