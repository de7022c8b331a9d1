"""How `stackner train` spends a corpus: on a dev split or, if it is small, on cross-validation."""

from stackner.data import Corpus, Sentence
from stackner.data.corpus import count_labels
from stackner.data.splits import wording
from stackner.trainers.cross_validation import is_too_small

# Beyond these many tokens, fewer folds are run unasked, and then none.
_MOST_FOR_FIVE_FOLDS, _MOST_FOR_THREE = 10_000, 50_000
_FEWEST_SENTENCES = 10


def plan_for(
    train: list[Sentence],
    dev: list[Sentence] | None,
    test: list[Sentence],
    layer: str,
    folds: int | None,
) -> tuple[Corpus, int]:
    """The corpus, and how many folds to cross-validate in. `folds` is the user's choice, if any.

    A tenth that would be too small to trust is better trained on.
    """
    is_small = _says_little(dev or train[9::10], layer)
    count = _affordable_folds(train) * is_small if folds is None else folds
    corpus = Corpus(train, dev or ([] if count and is_small else None), test)
    return corpus, count * (folds is not None or _says_little(test, layer))


def _says_little(sentences: list[Sentence], layer: str) -> bool:
    return is_too_small(len(sentences), count_labels(sentences, layer).total())


def _affordable_folds(train: list[Sentence]) -> int:
    tokens = sum(map(len, train))
    if len(set(map(wording, train))) < _FEWEST_SENTENCES:
        return 0
    return 5 if tokens <= _MOST_FOR_FIVE_FOLDS else 3 if tokens <= _MOST_FOR_THREE else 0
