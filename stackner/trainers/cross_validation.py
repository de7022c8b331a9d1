"""A score from every labelled sentence, where a dev split would be too small to trust."""

import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from tqdm import tqdm

from stackner.data import Sentence
from stackner.data.splits import folds_of
from stackner.errors import CorpusError
from stackner.evaluation.metrics import Result, micro_f1
from stackner.models import Classifier
from stackner.trainers.baseline import memorised_labels
from stackner.trainers.learning import Recipe, learn
from stackner.trainers.process_group import ProcessGroup
from stackner.trainers.run_folder import Run

# A model that is ready to be trained on these sentences, and knows of no others.
NewModel = Callable[[list[Sentence]], Classifier]

# With fewer, one label moves F1 by over a point, and a rare type is likely to be missing.
_TRUSTED_LABELS, _TRUSTED_SENTENCES = 100, 50


def is_too_small(sentences: int, labels: int) -> bool:
    """Whether a score on so many says little."""
    return sentences < _TRUSTED_SENTENCES or labels < _TRUSTED_LABELS


class Fold(NamedTuple):
    indices: list[int]
    held_out: list[Sentence]
    others: list[Sentence]


def each_fold(sentences: list[Sentence], count: int, seed: int) -> Iterator[Fold]:
    folds = folds_of(sentences, count, seed)
    if len(folds) < 2:
        raise CorpusError("Cross-validation needs at least two different sentences. Add more.")
    for indices in tqdm(folds, "Cross-validating", leave=False, unit=" folds", disable=None):
        chosen = set(indices)
        others = [sentence for at, sentence in enumerate(sentences) if at not in chosen]
        yield Fold(indices, [sentences[at] for at in indices], others)


@dataclass
class CrossValidation:
    """`result` scores each sentence by the model that never saw it; `scores` has each fold's F1."""

    result: Result
    scores: list[float]
    baseline_score: float
    history: list[dict[str, float]]  # the folds' mean, for each epoch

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
    new_model: NewModel, sentences: list[Sentence], count: int, recipe: Recipe, ignored: set[str]
) -> CrossValidation:
    """Spans of the `ignored` types count neither as right nor as wrong."""
    # A fold is only watched. If it chose the epoch or the rate, its score would be flattered.
    watched = replace(recipe.options, use_final_model_for_eval=True, anneal_factor=1.0)
    watched.min_learning_rate = 0.0
    recipe = replace(recipe, patience=sys.maxsize, options=watched)
    scored: list[Sentence] = []
    gold, found, memorised, scores, histories = [], [], [], [], []
    for _, held_out, others in each_fold(sentences, count, recipe.seed):
        model = new_model(others)
        history = learn(model, others, held_out, recipe, Run(ProcessGroup(model, None))).history
        sides = (
            [model.gold(sentence, model.label_type) for sentence in held_out],
            [each.spans for each in model.predictions(held_out)],
        )
        wanted, given = (
            [[span for span in spans if span[2] not in ignored] for spans in side] for side in sides
        )
        if "score" in history[0]:
            scores.append(micro_f1(wanted, given))
            histories.append(history)
        scored += held_out
        gold += wanted
        found += given
        memorised += memorised_labels(model, others, held_out)
    means = [
        {key: statistics.mean(row[key] for row in rows) for key in rows[0]}
        for rows in zip(*histories, strict=True)
    ]
    result = model.compare(scored, gold, found)
    return CrossValidation(result, scores or [0.0], micro_f1(gold, memorised), means)
