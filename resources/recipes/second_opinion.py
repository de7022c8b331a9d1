"""Labels from two sources: a tagger, and gold labels or another teacher's."""

from collections.abc import Mapping

import numpy as np
from arrays import Text
from chains import span_edges
from ner_text import NER
from open_text import ONTONOTES
from teachers import O_OR_MISC

from stackner import Sentence, SequenceTagger

_AS_CONLL = {"PERSON": "PER", "ORG": "ORG", "GPE": "LOC", "LOC": "LOC", "FAC": "LOC"}
_LOC, _ORG, _MISC = map(NER.types.index, ("LOC", "ORG", "MISC"))


def _write(path: np.ndarray, first: int, stop: int, kind: int) -> None:
    single, begin, inner, end = 4 * kind + np.arange(1, 5)
    path[first:stop] = inner
    path[first], path[stop - 1] = (begin, end) if stop - first > 1 else (single, single)


def _spans(path: np.ndarray) -> list[tuple[int, int, int]]:
    return list(zip(*(each.tolist() for each in span_edges(path)), strict=True))


def _path(tagger: SequenceTagger, text: Text) -> np.ndarray:
    path = np.zeros(len(text.tokens), np.uint8)
    found = tagger.predictions([Sentence(line.words) for line in text.lines()])
    for start, prediction in zip(text.edges.tolist(), found, strict=False):
        for first, stop, kind in prediction.spans:
            _write(path, start + first, start + stop, NER.types.index(kind))
    return path


def _labelled(text: Text, path: np.ndarray) -> Text:
    text.labels = text.labels | {"ner": np.stack([path, path], 1)}
    return text


def labelled_by(tagger: SequenceTagger, text: Text) -> Text:
    return _labelled(text, _path(tagger, text))


def with_misc(tagger: SequenceTagger, gold: Text) -> Text:
    """Where a corpus does not mark MISC, the tagger's MISC spans are added."""
    path = gold.labels["ner"][:, 0].copy()
    for first, stop, kind in _spans(_path(tagger, gold)):
        if kind == _MISC and (path[first:stop] == O_OR_MISC).all():
            _write(path, first, stop, kind)
    return _labelled(gold, path * (path != O_OR_MISC))


def corrected(text: Text) -> Text:
    """The `ner` labels, with the people, places and organisations of the `ontonotes` ones.

    Those decide the type of a name that both found, and add the names that `ner` missed.
    Where the two only overlap, their conventions differ, and `ner` stands.
    """
    path = text.labels["ner"][:, 0].copy()
    own = {(first, stop): kind for first, stop, kind in _spans(path)}
    words = np.array(text.words, object)[text.tokens]
    for first, stop, index in _spans(text.labels["ontonotes"][:, 0]):
        if (name := _AS_CONLL.get(ONTONOTES.types[index])) is None:
            continue
        first += stop - first > 1 and words[first].lower() == "the"
        stop -= stop - first > 1 and words[stop - 1] in ("'s", "'")
        kind, before = NER.types.index(name), own.get((first, stop))
        is_team = (before, kind) == (_ORG, _LOC)  # in CoNLL-03, a city's team is ORG
        is_missed = not path[first:stop].any() and words[first][0].isupper()
        if is_missed or (before is not None and not is_team):
            _write(path, first, stop, kind)
    return _labelled(text, path)


def add_missing(
    tagger: SequenceTagger, sentences: list[Sentence], renamed: Mapping[str, str] | None = None
) -> None:
    """Add the tagger's spans that touch none already there. With `renamed`, only those types."""
    for sentence, found in zip(sentences, tagger.predictions(sentences), strict=True):
        taken = {at for span in sentence.get_spans("ner") for at in range(span.first, span.stop)}
        for first, stop, kind in found.spans:
            label = kind if renamed is None else renamed.get(kind)
            if label and taken.isdisjoint(range(first, stop)):
                sentence[first:stop].add_label("ner", label)
