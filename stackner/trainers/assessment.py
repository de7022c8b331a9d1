"""What a finished run reports: its scores, beside a baseline, and how far they can be trusted."""

import logging
from typing import Any

from stackner.data import Sentence
from stackner.errors import ModelError
from stackner.evaluation.metrics import micro_f1
from stackner.models import Classifier
from stackner.trainers.baseline import memorised_labels
from stackner.trainers.cross_validation import CrossValidation, is_too_small
from stackner.trainers.gold import labels_in
from stackner.trainers.learning import Outcome

logger = logging.getLogger("stackner")

_SAMPLED_SENTENCES = 500


def assess(
    model: Classifier,
    train: list[Sentence],
    outcome: Outcome,
    test: list[Sentence],
    folds: CrossValidation | None,
    is_taught: bool,
) -> dict[str, Any]:
    """The scores on test or, without it, a report on dev; then those of any cross-validation."""
    layer, dev, options = model.label_type, outcome.dev, outcome.dev.options
    scores: dict[str, Any] = {"test_score": None, "baseline_score": None, "cross_validation": folds}
    result, lines = None, []
    if has_test := any(layer in sentence.layers for sentence in test):
        ignored = (outcome.kept - labels_in(model, test)) | set(options.exclude_labels or ())
        size = options.eval_batch_size
        result = model.evaluate(test, layer, mini_batch_size=size, exclude_labels=ignored)
        scores["test_score"] = options.score_in(result.classification_report)
    elif dev:
        result = model.compare(dev.examples.sentences, dev.gold, dev.predict()[1])
    if result is not None:
        name, gold = "Test" if has_test else "Dev", result.errors.gold
        lines.append(f"{name} results:\n{result}")
        if train:
            memorised = memorised_labels(model, train, result.errors.sentences)
            scores["baseline_score"] = micro_f1(gold, memorised)
            lines.append(f"Memorising baseline: F1 {scores['baseline_score']:.4f}")
        marked = {kind for spans in gold for *_, kind in spans} | dev.ignored
        if absent := sorted(labels_in(model, train) - marked):
            lines.append(f"{name} has no {', '.join(absent[:20])}, so this says nothing of them.")
        if is_too_small(len(gold), labels := sum(map(len, gold))):
            remedy = "" if folds or is_taught else " Cross-validate, with --folds 5 or folds=5."
            lines.append(
                f"{name} has only {labels} labels in {len(gold)} sentences: too few "
                f"to trust this score.{remedy}"
            )
        if has_test:
            model.facts.test_score = result.main_score
            model.facts.baseline_score = scores["baseline_score"]
    if folds:
        lines.append(str(folds))
    return scores | {"report": "\n".join(lines) or None}


def report_failure(model: Classifier, seen: list[Sentence], has_stalled: bool) -> None:
    """For a run whose dev score never left zero."""
    if model.evaluate(seen[:_SAMPLED_SENTENCES], model.label_type).main_score:
        return
    symptom = "The model gets no label right, even in its training data."
    if has_stalled:
        raise ModelError(f"{symptom} Train again with another learning rate, or the default.")
    logger.warning("%s Train for more epochs, or with another learning rate.", symptom)
