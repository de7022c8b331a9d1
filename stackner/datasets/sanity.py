"""The check after every reader, for a result that nobody can have meant."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from stackner.data import Sentence
from stackner.datasets.countings import cuts_word
from stackner.datasets.tags import is_tag
from stackner.errors import CorpusError

# Below this many labels, each may well have a name of its own.
_FEWEST_CLASSES, _FEWEST_TYPES = 10, 30
_NEARLY_ALL = 0.8
# A list, a mapping, CoNLL-2012's `(PERSON*` and `*)`, or WebAnno's `PER[1]`.
_BRACKETED = re.compile(r"[\[{].+[\]}]|\[\]|\(.*[,*].*|\*\)+|.+\[\d+\]", re.DOTALL)

Problem = tuple[Sentence, str]


def check_sanity(sentences: Sequence[Sentence], layer: str) -> None:
    for sentence, problem in (*_odd_labels(sentences, layer), *_odd_places(sentences, layer)):
        raise CorpusError(
            f"{sentence.source}: {problem}. If the file does mean this, read it with "
            "`check=False` (--no-check)."
        )


def _odd_labels(sentences: Sequence[Sentence], layer: str) -> Iterator[Problem]:
    first: dict[str, Sentence] = {}
    classes: Counter[str] = Counter()
    types: Counter[str] = Counter()
    for sentence in sentences:
        for place, labels in sentence.layers.get(layer, {}).items():
            for value, _ in labels:
                first.setdefault(value, sentence)
                if not isinstance(place, int):  # the labels of tokens may be lemmas
                    (classes if place is None else types)[value] += 1
    for value, sentence in first.items():
        parts = value.replace(",", " ").split()
        is_sequence = len(parts) > 1 and "O" in parts and all(map(is_tag, parts))
        if is_sequence or _BRACKETED.fullmatch(value):
            yield (
                sentence,
                f"the label {value[:60]!r} is a list or a sequence of tags, not one label. Give "
                "the file a header such as `text,label` or `tokens,ner_tags`, or check its layout",
            )
    kinds = ((classes, _FEWEST_CLASSES, "classes"), (types, _FEWEST_TYPES, "span types"))
    for counts, fewest, name in kinds:
        if len(counts) >= max(fewest, _NEARLY_ALL * counts.total()):
            value = next(iter(counts))
            yield (
                first[value],
                f"there are {len(counts):,} different {name} among {counts.total():,} labels, such "
                f"as {value[:60]!r}. Check that the right column or field holds the labels",
            )


def _odd_places(sentences: Sequence[Sentence], layer: str) -> Iterator[Problem]:
    spans = [span for sentence in sentences for span in sentence.get_spans(layer)]
    cut = [x for x in spans if cuts_word(x.sentence.text, x.start_position, x.end_position)]
    if len(cut) > max(1, len(spans) // 2):
        yield (
            cut[0].sentence,
            f"{len(cut):,} of {len(spans):,} spans cut a word, such as {cut[0].text[:60]!r}. Check "
            "that offsets count characters from 0, and that the text has not been changed",
        )
    sample = sentences[:: len(sentences) // 200 + 1]
    words = [word for sentence in sample for word in sentence.words]
    if 2 * sum(word.count(" ") > 1 for word in words) > len(words):
        yield (
            sample[0],
            "most rows hold a whole text where one token was expected. Name the columns `text` "
            "and `label` in a first row",
        )
