"""Replacing names, and their other mentions, with numbered placeholders."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

from stackner.data.sentence import Sentence
from stackner.data.views import Span
from stackner.text.markup import inline_tags_in
from stackner.text.phrases import WORD_PARTS, Phrases
from stackner.text.visible import VisibleText
from stackner.text.words import ALSO_WORDS, COMPANY_FORMS, PARTICLES, TITLES

_PERSON = re.compile(r"per|pers|name|patient|doctor|customer|person(?:[-_/].*)?", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"<[^<>]{1,60}_\d+>")
_NOT_NAMES = PARTICLES | {title.lower() for title in TITLES}
# These match a name's words between spaces.
_JOINED = re.compile(r"(?<!\S)\w+(?: ['-] \w+)+")  # O'Neil, Holt-Berg
_COMPANY = re.compile(rf"([^@/]*\w)(?: [,&])? (?:{'|'.join(sorted(COMPANY_FORMS))})(?: \.)?")
_IN_ADDRESS = re.compile(r"[@_/]|\w\.\w")
_ACCENT = re.compile("[\u0300-\u036f]")
# What touches a word in JSON, in a log or in a link: `\nHolt`, `%2CHolt`.
_ESCAPE = re.compile(r"\\[nrt]|\\u[0-9A-Fa-f]{4}|%[0-7][A-Fa-f]")

# A longer span is masked where it was found, but seeking it elsewhere could take quadratic time.
_MOST_WORDS = 100
# A shorter value with no letter, such as an id, equals a masked number only by chance.
_SHORTEST_NUMBER = 6

_Words = tuple[str, ...]  # in small letters


class Tagged(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def sentences(self) -> Sequence[Sentence]: ...
    def get_spans(self, layer: str | None = None) -> list[Span]: ...


class _Name(NamedTuple):
    """What one placeholder stands for."""

    label: str
    words: _Words


class _Form(NamedTuple):
    """One way to write a name."""

    name: _Name
    needs_capital: bool  # in small letters it is an ordinary word, as `will` and `us` are


class Masks:
    """One numbering of the names in several documents, such as the fields of a record.

    A name that was found in one of them is masked in all.
    """

    def __init__(self, documents: Iterable[Tagged], layer: str | None = None) -> None:
        documents = list(documents)
        _require_spans(documents, layer)
        self._layer = layer
        self._forms: Phrases[_Form] = Phrases(ignore_case=True, words=WORD_PARTS)
        self._names: dict[_Words, _Name] = {}
        self._placeholders: dict[_Name, str] = {}
        self._counts: Counter[str] = Counter()
        self._taken = {found for each in documents for found in _PLACEHOLDER.findall(each.text)}
        spans: dict[_Words, Span] = {}
        for document in documents:
            for span in document.get_spans(layer):
                spans.setdefault(self._words_of(span), span)
        spans.pop((), None)
        self._learn(spans)

    def apply(self, document: Tagged) -> str:
        """The document's text, masked. Names are numbered in the order in which they are met."""
        found = [
            (span.start, span.end, self._names.get(words) or _Name(span.tag, words))
            for span in document.get_spans(self._layer)
            for words in [self._words_of(span)]
        ]
        return self._replaced(document.text, found)

    def apply_to_text(self, text: str) -> str:
        """Mask the mentions of the documents' names in a text that was not tagged."""
        return self._replaced(text, [])

    def apply_to_value(self, value: Any, keeps_types: bool = False) -> Any:
        """As `apply_to_text`, for the strings and numbers in a record's field, however nested.

        With `keeps_types`, for a table with a schema, keys stay and a masked number is None.
        """
        apply = partial(self.apply_to_value, keeps_types=keeps_types)
        if isinstance(value, dict):
            return {key if keeps_types else apply(key): apply(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(apply, value))
        if not isinstance(value, str | int) or isinstance(value, bool):
            return value
        text = str(value)
        is_short = len(text) < _SHORTEST_NUMBER and not any(map(str.isalpha, text))
        if is_short or (masked := self.apply_to_text(text)) == text:
            return value
        return None if keeps_types and isinstance(value, int) else masked

    def _words_of(self, span: Span) -> _Words:
        words = self._forms.words_of(" ".join(span.sentence.words[span.first : span.stop]))
        # OntoNotes counts a leading `the` and a closing `'s` into a span.
        words = words[1:] if words[:1] == ["the"] and len(words) > 2 else words
        return tuple(words[:-2] if words[-2:] == ["'", "s"] and len(words) > 2 else words)

    def _learn(self, spans: dict[_Words, Span]) -> None:
        """Settle which spans are the same name, and every form in which each is sought."""
        owners: dict[_Words, list[_Form]] = defaultdict(list)
        for words in sorted(spans, key=lambda words: -len("".join(words))):
            span = spans[words]
            name = _Name(span.tag, words)
            longer = owners.get(_digits_of(words) or words, [])
            # The place Washington is not George Washington.
            if len(longer) == 1 and (
                longer[0].name.label == span.tag or not _is_person(longer[0].name)
            ):
                name = longer[0].name
            else:
                for form, needs_capital in dict(_short_forms(name)).items():
                    owners[form].append(_Form(name, needs_capital))
            self._names[words] = name
            is_acronym = span.text.isupper() and len(span.text) < 4
            if len(words) <= _MOST_WORDS:
                self._forms.add(list(words), _Form(name, is_acronym or _is_also_word(words)))
        for form, ((name, needs_capital), *others) in owners.items():
            # A surname that two people share stands for neither.
            name = _Name(name.label, form) if others else name
            self._forms.add(list(form), _Form(name, needs_capital or _is_also_word(form)))

    def _mentions(self, text: str) -> Iterator[tuple[int, int, _Name]]:
        views = [VisibleText(text)]
        if views[0].is_shifted:  # names hide in attributes and comments too
            views.append(VisibleText(text, keeps_tags=True))
        if _ESCAPE.search(text):
            unescaped = _ESCAPE.sub(lambda escape: " " * len(escape[0]), text)
            views.append(VisibleText(unescaped, keeps_tags=True))
        for visible in views:
            for start, end, form in self._forms.find(visible):
                is_word = form.needs_capital and text[start:end].islower()
                if not is_word or _is_in_address(text, start, end):
                    yield start, end, form.name

    def _replaced(self, text: str, found: Sequence[tuple[int, int, _Name]]) -> str:
        mentions = [*found, *self._mentions(text)] if self._forms else found
        parts: list[str] = []
        done = 0
        for start, end, name in sorted(mentions, key=lambda mention: (mention[0], -mention[1])):
            if end > done:
                # A tag inside a name, as in `<b>Mira</b> Holt`, has its other half outside.
                tags = inline_tags_in(text[max(start, done) : end])
                parts += text[done:start], self._placeholder(name), tags
                done = end
        return "".join([*parts, text[done:]])

    def _placeholder(self, name: _Name) -> str:
        while name not in self._placeholders:
            self._counts[name.label] += 1
            if (placeholder := f"<{name.label}_{self._counts[name.label]}>") not in self._taken:
                self._placeholders[name] = placeholder
        return self._placeholders[name]


def _require_spans(documents: list[Tagged], layer: str | None) -> None:
    """Labels of tokens or of whole texts would mask nothing. An empty layer may be of spans."""
    layers = [
        places
        for document in documents
        for sentence in document.sentences
        for name, places in sentence.layers.items()
        if layer in (None, name)
    ]
    if layers and all(places and tuple not in map(type, places) for places in layers):
        raise ValueError(
            "Masking needs spans, and these labels are of tokens or whole texts. Use a tagger of "
            "names, such as ner."
        )


def _is_person(name: _Name) -> bool:
    return _PERSON.fullmatch(name.label) is not None


def _is_in_address(text: str, start: int, end: int) -> bool:
    around = text[max(start - 2, 0) : start + 1], text[end - 1 : end + 2]
    return any(map(_IN_ADDRESS.search, around))


def _digits_of(words: _Words) -> _Words:
    """A phone, card or account number without its spacing, or else nothing."""
    compact = "".join(word for word in words if word[0].isalnum()).replace(".", "")
    is_number = sum(map(str.isdigit, compact)) >= 7 and compact[2:].isdigit()
    return ((compact[:2], compact[2:]) if compact[:2].isalpha() else (compact,)) * is_number


def _is_also_word(words: _Words) -> bool:
    return len(words) == 1 and (words[0] in ALSO_WORDS or len(words[0]) < 3)


def _in_ascii(word: str) -> set[str]:
    """`muller` and `mueller` for `müller`, as in addresses and file names."""
    if word.isascii():
        return set()
    apart = unicodedata.normalize("NFD", word)
    plain = {_ACCENT.sub("", each) for each in (apart, apart.replace("\u0308", "e"))}
    return set(filter(str.isascii, plain))


def _short_forms(name: _Name) -> Iterator[tuple[_Words, bool]]:
    """`Holt`, `Holts` and `mholt` for `Mira Holt`, and `Acme` for `Acme Corp.`, each with whether
    it may well be an ordinary word.
    """
    if len(name.words) > _MOST_WORDS:
        return
    spaced = " ".join(name.words)
    if digits := _digits_of(name.words):
        yield digits, False
    elif _is_person(name):
        parts = [w for w in name.words if w[0].isalpha() and len(w) > 1 and w not in _NOT_NAMES]
        yield from (((form,), False) for part in parts for form in (part, *_in_ascii(part)))
        yield from ((tuple(joined.split()), False) for joined in _JOINED.findall(spaced))
        if parts:
            yield (f"{parts[-1]}s",), True
        if len(parts) > 1:
            first, last = parts[0], parts[-1]
            yield from ((form, False) for form in [(first, last), (first[0], ".", last)])
            yield from (((first + last,), False), ((first[0] + last,), True))
    elif company := _COMPANY.fullmatch(spaced):
        yield tuple(company[1].split()), False
