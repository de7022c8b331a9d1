"""A score from every labelled sentence, where a dev split would be too small to trust."""

import copy
import logging
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tqdm import tqdm

from stackner.data import Sentence
from stackner.data.splits import folds_of
from stackner.errors import CorpusError
from stackner.evaluation.metrics import Result, micro_f1
from stackner.models import Classifier
from stackner.trainers.baseline import memorised_labels

Train = Callable[[Classifier, list[Sentence]], object]

# With fewer, one label moves F1 by over a point, and a rare type is likely to be missing.
_TRUSTED_LABELS, _TRUSTED_SENTENCES = 100, 50


def is_too_small(sentences: int, labels: int) -> bool:
    """Whether a score on so many says little."""
    return sentences < _TRUSTED_SENTENCES or labels < _TRUSTED_LABELS


def fold_models(
    start: Classifier, sentences: list[Sentence], count: int, train: Train, seed: int = 0
) -> Iterator[tuple[list[int], Classifier]]:
    """Each fold's indices, with a copy of `start` that has been trained on the other folds."""
    folds = folds_of(sentences, count, seed)
    if len(folds) < 2:
        raise CorpusError("Cross-validation needs at least two different sentences. Add more.")
    logger = logging.getLogger("stackner")
    for fold in tqdm(folds, "Cross-validating", leave=False, unit=" folds", disable=None):
        model, held_out = copy.deepcopy(start), set(fold)
        was_disabled, logger.disabled = logger.disabled, True  # each fold would warn of the same
        try:
            train(model, [each for at, each in enumerate(sentences) if at not in held_out])
        finally:
            logger.disabled = was_disabled
        yield fold, model


@dataclass
class CrossValidation:
    """`result` scores each sentence by the model that never saw it; `scores` has each fold's F1."""

    result: Result
    scores: list[float]
    baseline_score: float

    @property
    def spread(self) -> float:
        """The folds' standard deviation."""
        return statistics.stdev(self.scores) if len(self.scores) > 1 else 0.0

    def __str__(self) -> str:
        return (
            f"Cross-validation results:\n{self.result}\n"
            f"F1 {self.result.main_score:.4f} ± {self.spread:.4f} (standard deviation of "
            f"{len(self.scores)} folds, from {min(self.scores):.4f} to {max(self.scores):.4f})\n"
            f"Memorising baseline: F1 {self.baseline_score:.4f}"
        )


def cross_validate(
    start: Classifier,
    sentences: list[Sentence],
    count: int,
    train: Train,
    ignored: set[str],
    seed: int,
) -> CrossValidation:
    """Spans of the `ignored` types count neither as right nor as wrong."""
    scored: list[Sentence] = []
    gold, found, memorised, scores = [], [], [], []
    for fold, model in fold_models(start, sentences, count, train, seed):
        own, held_out = [sentences[at] for at in fold], set(fold)
        sides = (
            [model.gold(sentence, model.label_type) for sentence in own],
            [each.spans for each in model.predictions(own)],
        )
        wanted, given = (
            [[span for span in spans if span[2] not in ignored] for spans in side] for side in sides
        )
        if any(wanted):
            scores.append(micro_f1(wanted, given))
        others = [each for at, each in enumerate(sentences) if at not in held_out]
        scored += own
        gold += wanted
        found += given
        memorised += memorised_labels(model, others, own)
    return CrossValidation(
        start.compare(scored, gold, found), scores or [0.0], micro_f1(gold, memorised)
    )
