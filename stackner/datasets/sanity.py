"""The check after every reader, for a result that nobody can have meant."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from stackner.data import Sentence
from stackner.datasets.countings import cuts_word
from stackner.datasets.tags import is_tag
from stackner.errors import CorpusError

# Below this many labels, each may well have a name of its own.
_FEWEST = {"classes": 10, "span types": 30, "token labels": 20}
_NEARLY_ALL = 0.8
# A list, a mapping, CoNLL-2012's `(PERSON*` and `*)`, or WebAnno's `PER[1]`.
_BRACKETED = re.compile(r"[\[{].+[\]}]|\[\]|\(.*[,*].*|\*\)+|.+\[\d+\]", re.DOTALL)
_WORD_WITH_TAG = re.compile(r".+[/|_](O|[BI]-\w+)")

Problem = tuple[Sentence, str]  # where it shows, and its cause and remedy


def check_sanity(sentences: Sequence[Sentence], layer: str) -> None:
    for find in (_odd_tokens, _odd_labels, _odd_classes, _cut_words):
        if found := next(find(sentences, layer), None):
            raise CorpusError(
                f"{found[0].source}: {found[1]}. If the file does mean this, use --no-check "
                "(`check=False` in Python)."
            )


def _odd_tokens(sentences: Sequence[Sentence], layer: str) -> Iterator[Problem]:
    sample = sentences[:: len(sentences) // 200 + 1]
    words = [word for sentence in sample for word in sentence.words]
    if 2 * sum(word.count(" ") > 1 for word in words) > len(words):
        problem = "most rows hold a whole text where one token was expected"
        yield sample[0], f"{problem}. Name the columns `text` and `label` in a first row"
    if 2 * sum(bool(_WORD_WITH_TAG.fullmatch(word)) for word in words) > len(words):
        problem = f"tags are joined to their words, as in {words[0][:60]!r}"
        yield sample[0], f"{problem}. Put each word and its tag on a line, with a tab between"


def _odd_labels(sentences: Sequence[Sentence], layer: str) -> Iterator[Problem]:
    first: dict[str, Sentence] = {}
    counts: dict[str, Counter[str]] = {kind: Counter() for kind in _FEWEST}
    for sentence in sentences:
        for place, labels in sentence.layers.get(layer, {}).items():
            is_token = isinstance(place, int)
            kind = "classes" if place is None else "token labels" if is_token else "span types"
            # The tokens of other layers may have lemmas or parse brackets.
            for value, _ in () if is_token and layer != "ner" else labels:
                first.setdefault(value, sentence)
                counts[kind][value] += 1
    for value, sentence in first.items():
        parts = value.replace(",", " ").split()
        is_sequence = len(parts) > 1 and "O" in parts and all(map(is_tag, parts))
        if is_sequence or _BRACKETED.fullmatch(value):
            problem = f"the label {value[:60]!r} is a list or a sequence of tags, not one label"
            yield sentence, f"{problem}. Check the file's layout"
    for kind, count in counts.items():
        if len(count) >= max(_FEWEST[kind], _NEARLY_ALL * count.total()):
            value = next(iter(count))
            yield (
                first[value],
                f"there are {len(count):,} different {kind} among {count.total():,} labels, such "
                f"as {value[:60]!r}. Check that the right column or field holds the labels",
            )
    tags = [value for value in counts["classes"] if value.startswith(("B-", "I-"))]
    if tags and "O" in counts["classes"]:
        problem = f"whole texts have tags such as {tags[0]!r} for their class"
        yield first[tags[0]], f"{problem}. Give each record its `tokens` and their `ner_tags`"


def _odd_classes(sentences: Sequence[Sentence], layer: str) -> Iterator[Problem]:
    classified = [each for each in sentences if None in each.layers.get(layer, ())]
    answers: dict[str, set[frozenset[str]]] = {}
    for sentence in classified:
        classes = frozenset(value for value, _ in sentence.layers[layer][None])
        answers.setdefault(sentence.text, set()).add(classes)
    contradicted = [each for each in classified if len(answers[each.text]) > 1]
    if 2 * len(contradicted) > len(classified):
        yield (
            contradicted[0],
            "most texts recur with another class. Give each text one record, with a list of its "
            "classes, or of its spans' starts, ends and labels",
        )


def _cut_words(sentences: Sequence[Sentence], layer: str) -> Iterator[Problem]:
    spans = [span for sentence in sentences for span in sentence.get_spans(layer)]
    cut = [x for x in spans if cuts_word(x.sentence.text, x.start_position, x.end_position)]
    if len(cut) > max(1, len(spans) // 2):
        yield (
            cut[0].sentence,
            f"{len(cut):,} of {len(spans):,} spans cut a word, such as {cut[0].text[:60]!r}. Check "
            "that offsets count characters from 0, and that the text has not been changed",
        )
