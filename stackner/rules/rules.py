"""Rules: a tagger in its own right, and the spans that a model decodes around."""

import os
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from stackner.data import Document, Sentence
from stackner.data.batch import as_sentences, as_texts
from stackner.errors import CorpusError
from stackner.files import PathLike
from stackner.rules.files import rows_in
from stackner.rules.finders import finders_named
from stackner.rules.patterns import Expression, Pattern
from stackner.schemes import TokenSpan, drop_overlaps
from stackner.text.normalize import normalize
from stackner.text.phrases import Phrases
from stackner.text.visible import VisibleText

Match = tuple[int, int, str]  # start and end in characters, and label


class Rules:
    """Names, regular expressions and built-in finders, each under the label that it gives.

    A match has score 1. Of overlapping matches the longest wins, and then the earliest.
    """

    label_type = "ner"
    splits_sentences = True

    def __init__(
        self,
        terms: Mapping[str, str | Iterable[str]] | None = None,
        patterns: Mapping[str, Expression | Iterable[Expression]] | None = None,
        find: str | Iterable[str] | None = None,
        ignore_case: bool = False,
    ) -> None:
        self._ignore_case = ignore_case
        self._terms: Phrases[str] = Phrases(ignore_case)
        self._term_labels: dict[str, None] = {}
        self._finders = finders_named(find.split(",") if isinstance(find, str) else [*(find or ())])
        self._patterns = [
            Pattern(expression, label, f"patterns[{label!r}]", ignore_case)
            for label, expression in _pairs(patterns, "patterns")
        ]
        for label, term in _pairs(terms, "terms"):
            if not (isinstance(term, str) and self._add_term(term, label)):
                raise CorpusError(f"terms[{label!r}] holds {term!r}, which is no name. Remove it.")

    @classmethod
    def load(
        cls,
        path: PathLike | Iterable[PathLike],
        find: str | Iterable[str] | None = None,
        ignore_case: bool = False,
        encoding: str = "utf-8",
    ) -> Rules:
        """Read one file or several: a table of `text,label` rows, or JSON records."""
        rules = cls(find=find, ignore_case=ignore_case)
        for file in [path] if isinstance(path, str | os.PathLike) else path:
            line = 0
            for line, text, label, is_regex in rows_in(file, encoding):
                if is_regex:
                    rules._patterns.append(
                        Pattern(text, label, f"{file}, line {line}", ignore_case)
                    )
                elif not rules._add_term(text, label):
                    raise CorpusError(f"{file}, line {line}: {text!r} is no name. Remove it.")
            if not line:
                raise CorpusError(f"{file} holds no rules. Write a `text,label` row for each name.")
        return rules

    @property
    def label_names(self) -> list[str]:
        patterns = [pattern.label for pattern in self._patterns]
        return sorted({*self._term_labels, *patterns, *self._finders})

    def _add_term(self, term: str, label: str) -> bool:
        if words := self._terms.words_of(term):
            self._terms.add(words, label)
            self._term_labels[label] = None
        return bool(words)

    def matches(self, text: str) -> list[Match]:
        """In order, and none overlapping another."""
        found: list[Match] = []
        visible = VisibleText(text)
        if self._terms:
            found += self._terms.find(visible)
        for pattern in self._patterns:
            found += (m for m in pattern.find(text) if normalize(text[m[0] : m[1]]).strip())
        if self._finders and visible.is_shifted:  # a link's address is inside its tag
            visible = VisibleText(text, keeps_tags=True)
        for label, (hint, find) in self._finders.items():
            if hint.search(visible.shape):
                found += [(*visible.span(*each), label) for each in find(visible.shape)]
        return drop_overlaps(found)

    def mark(self, document: Document) -> list[list[TokenSpan]]:
        """The matches in each sentence of a new document, which is split again to fit them."""
        matches = self.matches(document.text)
        groups = _by_sentence(matches, document.sentences)
        if groups is None:
            document.keep_whole([match[:2] for match in matches])
            groups = _by_sentence(matches, document.sentences) or []
        return list(map(_spans_of, document.sentences, groups, strict=True))

    def mark_sentence(self, sentence: Sentence, may_split: bool = True) -> list[TokenSpan]:
        """The matches in a sentence. One that cuts a token splits it, or else takes all of it."""
        return drop_overlaps(_spans_of(sentence, self.matches(sentence.text), may_split))

    def tag(self, text: str, threshold: float = 0.0) -> Document:
        """Label raw text of any length. No match is below any `threshold`."""
        document = Document(text)
        marked = self.mark(document)
        for sentence, spans in zip(document.sentences, marked, strict=True):
            _write(sentence, spans, self.label_type)
        return document

    def pipe(self, texts: Iterable[str], threshold: float = 0.0) -> Iterator[Document]:
        """`tag` many texts, lazily and in order."""
        return map(self.tag, as_texts(texts))

    def predict(
        self,
        sentences: Sentence | Iterable[Sentence],
        label_name: str | None = None,
        *,
        mini_batch_size: int | None = None,
        verbose: bool = False,
        threshold: float = 0.0,
    ) -> None:
        """Label sentences in place, replacing the layer `label_name` (by default, `ner`).

        The other arguments change nothing. They let rules stand in for a model.
        """
        for sentence in as_sentences(sentences):
            _write(sentence, self.mark_sentence(sentence), label_name or self.label_type)


def _pairs(rules: Mapping[str, Any] | None, argument: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(rules, Mapping | None):
        raise TypeError(f'{argument} maps each label to its rules, as in {{"PRODUCT": […]}}.')
    for label, values in (rules or {}).items():
        if not (isinstance(label, str) and label.strip()):
            raise CorpusError(f"{argument} has the label {label!r}. Name each label with a word.")
        is_single = isinstance(values, str | bytes) or not isinstance(values, Iterable)
        yield from ((label, value) for value in ([values] if is_single else values))


def _by_sentence(matches: list[Match], sentences: list[Sentence]) -> list[list[Match]] | None:
    """The matches of each sentence, in its own offsets; None if one touches none, or several."""
    groups: list[list[Match]] = [[] for _ in sentences]
    starts = [sentence.start_position for sentence in sentences]
    for start, end, label in matches:
        at = bisect_left(starts, end) - 1
        if at < 0 or sentences[at].end_position <= start:
            return None
        if at and sentences[at - 1].end_position > start:
            return None
        groups[at].append((start - starts[at], end - starts[at], label))
    return groups


def _spans_of(sentence: Sentence, matches: list[Match], may_split: bool = True) -> list[TokenSpan]:
    if not matches:
        return []
    spans = [(*sentence.token_range(start, end), label) for start, end, label in matches]
    starts, words = sentence.starts, sentence.words
    cutting = [
        (start, end)
        for (start, end, _), (first, stop, _) in zip(matches, spans, strict=True)
        if first >= stop or starts[first] != start or starts[stop - 1] + len(words[stop - 1]) != end
    ]
    if cutting and may_split:
        sentence.split_tokens(cutting)
        return _spans_of(sentence, matches, may_split=False)
    return [span for span in spans if span[0] < span[1]]


def _write(sentence: Sentence, spans: list[TokenSpan], layer: str) -> None:
    sentence.remove_labels(layer)
    sentence.layers[layer] = {(first, stop): ((label, 1.0),) for first, stop, label in spans}
