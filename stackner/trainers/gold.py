"""A corpus's labels as training targets, and the checks that they and a model suit each other."""

import logging
from collections import Counter

from stackner.data import Sentence
from stackner.data.corpus import count_labels, has_spans, require_layer
from stackner.errors import CorpusError
from stackner.models import Classifier, SequenceTagger
from stackner.schemes import has_prefix
from stackner.trainers.examples import Example

logger = logging.getLogger("stackner")


def labels_in(model: Classifier, sentences: list[Sentence]) -> set[str]:
    return {kind for each in sentences for *_, kind in model.gold(each, model.label_type)}


def gold_examples(model: Classifier, sentences: list[Sentence]) -> list[Example]:
    return [(sentence, model.target(sentence, Counter())) for sentence in sentences]


def check_labels(model: Classifier, train: list[Sentence], dev: list[Sentence]) -> None:
    """This also tells a hand-made dictionary whether it names spans or tokens."""
    layer = model.label_type
    if train:
        require_layer(train, layer)
        if isinstance(model, SequenceTagger):
            is_prefixed = any(map(has_prefix, count_labels(train, layer)))
            model.settle_label_kind(has_spans(train, layer) or is_prefixed)
    trained, in_dev = labels_in(model, train), labels_in(model, dev)
    if unknown := sorted(trained - set(model.label_names)):
        raise CorpusError(
            f"The training data has labels that the model lacks: {', '.join(unknown[:20])}. "
            "Call add_labels([...]), or build it with corpus.make_label_dictionary."
        )
    if train and (unseen := sorted(in_dev - trained - set(model.facts.trained_labels))):
        logger.warning(
            "Dev has types that train lacks, which count as missed: %s.", ", ".join(unseen)
        )
    if dev and not in_dev:
        logger.warning("Dev has no %r labels, so the last epoch's model will be kept.", layer)
    dropped: Counter[str] = Counter()
    for sentence in train:
        model.target(sentence, dropped)
    if count := dropped["overlapping"]:
        logger.warning("%d spans overlap a longer one and were left out of training.", count)


def require_variety(model: Classifier, train: list[Sentence]) -> None:
    """Refuse data in which one constant answer is always right: any model would score 1."""
    answers: set[tuple[str, ...]] = set()
    for sentence in train:
        spans = model.gold(sentence, model.label_type)
        if model.splits_sentences:
            tags = {at: kind for first, stop, kind in spans for at in range(first, stop)}
            answers |= {(tags[at],) if at in tags else () for at in range(len(sentence))}
        else:
            answers.add(tuple(kind for *_, kind in spans))
        if len(answers) > 1:
            return
    if labels := ", ".join(answers.pop()):
        unit = "token" if model.splits_sentences else "text"
        raise CorpusError(
            f"Every training {unit} is labelled {labels}, so there is nothing to tell apart. Add "
            f"{unit}s of another class, such as those that are not {labels}."
        )
