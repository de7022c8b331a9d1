"""What a tagger's spans must keep clear of: tabs, addresses and the matches of rules."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from stackner.data import Sentence
from stackner.data.tagset import TagSet
from stackner.runtime.long_sentences import excerpt
from stackner.runtime.prediction import Prediction
from stackner.runtime.predictor import Predictor
from stackner.schemes import TokenSpan
from stackner.text.tokenizer import is_address

_RULED_OUT = -100.0


def cells_of(sentence: Sentence) -> list[tuple[int, int]]:
    """The ranges of tokens between its tabs. One that indents a wrapped line does not count."""
    gaps = enumerate((sentence.text[a:b] for a, b in pairwise(sentence.starts)), 1)
    cuts = [at for at, gap in gaps if "\t" in gap and "\n" not in gap]
    return list(pairwise([0, *cuts, len(sentence)]))


def read_by_cell(
    sentence: Sentence,
    cells: list[tuple[int, int]],
    taken: list[TokenSpan],
    read: Callable[[list[Sentence], list[list[TokenSpan]]], list[Prediction]],
) -> Prediction:
    """What `read` makes of the cells, given each as a sentence with its share of `taken`."""
    shares = [
        [(max(a, first) - first, b - first, kind) for a, b, kind in taken if a < stop and b > first]
        for first, stop in cells
    ]
    found = read([excerpt(sentence, *cell) for cell in cells], shares)
    starts = zip((first for first, _ in cells), found, strict=True)
    return Prediction(
        [(start + a, start + b, kind) for start, each in starts for a, b, kind in each.spans],
        [score for each in found for score in each.scores],
        np.concatenate([each.distributions for each in found]),
        np.concatenate([each.emissions for each in found]),
    )


def with_addresses(
    sentence: Sentence, found: Prediction, taken: list[TokenSpan]
) -> list[TokenSpan]:
    """`taken` and, if a span holds one, the sentence's e-mail addresses and URLs."""
    words, text = sentence.words, sentence.text
    if not ("@" in text or "/" in text or "ww" in text or "WW" in text) or not any(
        is_address(word) for first, stop, _ in found.spans for word in words[first:stop]
    ):
        return taken
    return [*taken, *((at, at + 1, "") for at, word in enumerate(words) if is_address(word))]


def decode_around(
    predictor: Predictor,
    tagset: TagSet,
    predictions: list[Prediction],
    taken: Sequence[list[TokenSpan]],
) -> None:
    """Decode again with the `taken` tokens outside any span, so that others stay well formed."""
    changed = {}
    for index, spans in enumerate(taken):
        if spans:
            changed[index] = emissions = predictions[index].emissions.copy()
            for first, stop, _ in spans:
                emissions[first:stop] = np.where(tagset.is_outside, 0, _RULED_OUT)
    predictor.revise(predictions, changed)


def with_matches(found: Prediction, matches: list[TokenSpan]) -> Prediction:
    """They have score 1, and win over any span that a model without an outside tag has left."""
    tokens = {at for first, stop, _ in matches for at in range(first, stop)}
    own = zip(found.spans, found.scores, strict=True)
    kept = [(span, score) for span, score in own if tokens.isdisjoint(range(*span[:2]))]
    spans, scores = zip(*sorted([*kept, *((span, 1.0) for span in matches)]), strict=True)
    return found._replace(spans=list(spans), scores=list(scores))
