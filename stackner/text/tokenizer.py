"""Text to tokens, in the style of CoNLL-03 or in that of OntoNotes and Universal Dependencies.

Numbers, abbreviations, URLs and addresses stay whole; possessives and contractions are split off.
A repeat that can fail is bounded or is then consumed by the word rule, so time is linear. Repeats
of groups are bounded too, since `re` keeps a record of each round.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from stackner.errors import CorpusError
from stackner.text.normalize import normalize
from stackner.text.visible import (
    ACCENT,
    DASH,
    ELLIPSIS,
    EMOJI,
    FLAG,
    FOOTNOTE,
    FULL_STOP,
    INLINE,
    JOINER,
    LETTERS,
    LOWER,
    SELECTOR,
    UNSPACED,
    UPPER,
    VisibleText,
    shape_of,
)
from stackner.text.words import (
    ABBREVIATIONS,
    BEFORE_NUMBER,
    NAME_ENDINGS,
    PREFIXES,
    TWO_LETTER_WORDS,
)

Offsets = list[tuple[int, int]]
TOKENIZATIONS = ("conll", "split-hyphens")


class Tokens(NamedTuple):
    words: list[str]
    starts: list[int]

    @classmethod
    def at(cls, offsets: Offsets, text: str) -> Tokens:
        return cls([text[start:end] for start, end in offsets], [start for start, _ in offsets])

    def offsets(self) -> Offsets:
        return [(at, at + len(word)) for at, word in zip(self.starts, self.words, strict=True)]


def _any_of(words: Iterable[str], *spellings: Callable[[str], str]) -> str:
    """A pattern for the words as listed, in capitals and in other `spellings`."""
    forms = sorted({spell(word) for word in words for spell in (str, str.upper, *spellings)})
    branches = [
        f"{first}(?:{'|'.join(re.escape(form[1:]) for form in group)})"
        for first, group in groupby(forms, lambda form: form[0])
    ]
    return f"(?:{'|'.join(branches)})"


# These patterns match a text's shape.
_CAPITAL, _SMALL = f"[A-Z{UPPER}]", f"[a-z{LOWER}]"
_LETTER, _FIRST, _INSIDE = f"[{LETTERS}]", f"[{LETTERS}0-9]", f"[{LETTERS}0-9{ACCENT}]"
_END = f"(?!{_INSIDE})"
_CLITIC = rf"'(?i:s|d|m|re|ve|ll){_END}"
_NOT = rf"[nN]'[tT]{_END}"
_IN_URL = rf"""[^\s<>"()\[\]|`{UNSPACED}{FULL_STOP}{ELLIPSIS}{DASH}{FOOTNOTE}{EMOJI}]"""
_URL_REST = rf"{_IN_URL}+(?:\({_IN_URL}{{0,200}}\){_IN_URL}*){{0,20}}(?<![.,;:!?'*_])"
_HOST_PART = rf"{_FIRST}[{LETTERS}0-9{ACCENT}_-]{{0,62}}\."
_HOST = rf"(?:{_HOST_PART}){{1,8}}"
URL = rf"(?:(?i:https?://|ftp://|www\.){_URL_REST})"
# With no scheme, a path or a usual ending in small letters tells a site from a file or a company.
SITE = rf"{_HOST}[a-z]{{2,6}}/{_URL_REST}|(?=[a-z0-9]){_HOST}(?:com|org|net|edu|gov|io|co\.uk)\b"
# The first kind of host is one that runs into the next sentence: `lena@example.com.Thanks`.
EMAIL = (
    rf"{_FIRST}[{LETTERS}0-9{ACCENT}_.%+'-]{{0,63}}@"
    rf"(?:{_HOST}[a-z]{{2,}}(?=\.[A-Z][a-z]*\b(?!\.\w))|{_HOST}{_LETTER}{_INSIDE}+)"
)
# Amazon.com, Node.js and finn.no are names; `Oslo.then` and `Oslo.it was` lack a space.
_DOTTED_NAME = rf"""{_HOST}
    (?: {_any_of(NAME_ENDINGS)} | Com | AI | IO | JS
      | (?!{_any_of(TWO_LETTER_WORDS)}(?:[ ]{_FIRST}|'))[a-z][a-z]
    ){_END} (?:/{_URL_REST})?"""

_ADDRESS = re.compile(rf"{URL}|{EMAIL}|{_HOST}[a-z]{{2,}}/.")


@cache
def _token_pattern(tokenization: str) -> re.Pattern[str]:
    initials = rf"(?:{_CAPITAL}\.){{2,}}"
    if tokenization == "conll":
        compound, prefixes, numbers = rf"-(?:{initials}|{_FIRST}{_INSIDE}*)", "", ""
    else:
        compound = "(?!)"
        prefixes = rf"(?:{_any_of(PREFIXES, str.title)}-(?!{initials})(?={_FIRST})){{0,2}}"
        numbers = rf"""| (?<![\w-]) \+? (?:
              \d{{1,4}} (?:-\d{{2,4}}){{2,4}}                      # 2024-01-15, 713-853-1234
            | \d\d?-\d\d?-\d{{2,4}} | \d\d?-[A-Z][A-Za-z][A-Za-z]-\d{{2,4}}
            | (?:\d{{3}}|\d{{5}}) - (?!\d\d00)\d{{4}}              # 853-1234, but not 500-1000
            ) {_END}"""
    pattern = rf"""(?![ ]) (
      [A-Za-z]+(?=[ ,\n)";?])                                   # most tokens: settle them at once
    | [,;:"()] | \.(?![.\d]) | \d+(?=[ ]|,[ ]) | [a-z]{{7,}}(?=\.[ ]|\.$)
    | (?=\S) (?:
        (?=[\w{ACCENT}%+'-]{{1,64}}[.:@]) (?:
          {URL} | {EMAIL}
        | (?:{_LETTER}\.){{2,99}} (?!com\b) (?:{compound}){{0,9}}   # U.S., e.g., U.S.-led
        | (?:{_CAPITAL}\.){{1,8}} {_CAPITAL} {_END}             # U.S
        | (?=[\w{ACCENT}-]{{1,64}}\.\w) {_DOTTED_NAME} (?:{compound}){{0,9}}
        | {_any_of(ABBREVIATIONS)} \.(?!\.)
        | {_any_of(BEFORE_NUMBER)} \.(?=\s{{0,2}}\(?\d)
        | (?<=et\s)al\.
        | (?!I\.){_CAPITAL}{ACCENT}* \.(?!\.)                   # an initial
        | (?<!\S){_SMALL}\.(?=\s{_LETTER}\.) | (?<=\b{_SMALL}\.\s){_SMALL}\.    # z. B., d. h.
        )
      | {_LETTER}{{1,6}}?(?={_NOT}) | {_NOT} | (?<=[\w.*{ACCENT}{INLINE}]){_CLITIC}
      {numbers}
      | (?:(?<![\w.-])[-+.](?=\d))?                             # -3, .5
        {prefixes} {_FIRST}{_INSIDE}*
        (?: {compound}                                          # Oslo-based, 6-4
          | (?: _{{1,3}}(?={_FIRST})                            # snake_case
              | (?!{_CLITIC})'(?={_LETTER})                     # O'Neil
              | (?<=\d)[.,:/](?=\d)                             # 3.50, 10:30
              | (?<={_CAPITAL})&(?={_CAPITAL})                  # AT&T
            ) {_INSIDE}+ ){{0,200}}
      | \.{{2,}} | -{{2,}} | [!?]+ | \*+ | _+ | \#+ | `+ | ~+ | =+ | {FOOTNOTE}+ | {FLAG}{{2}}
      | . (?:[{ACCENT}{SELECTOR}]|{JOINER}{EMOJI}){{0,200}}
    ))"""
    return re.compile(pattern, re.VERBOSE)


def require_tokenization(tokenization: str) -> str:
    if tokenization not in TOKENIZATIONS:
        raise ValueError(f"Unknown tokenization {tokenization!r}. Use one of {TOKENIZATIONS}.")
    return tokenization


def tokens_of(visible: VisibleText, tokenization: str = "conll") -> Tokens:
    """The tokens by the default rules, as slices of the given text."""
    # Gaps and tokens alternate, and no Python code runs for each of them.
    parts = _token_pattern(tokenization).split(visible.shape)
    edges = list(accumulate(map(len, parts)))
    starts, text = edges[:-1:2], visible.text
    if visible.shape == text:
        return Tokens(parts[1::2], starts)
    ends = edges[1::2]
    if visible.is_shifted:
        starts, ends = list(map(visible.start, starts)), list(map(visible.end, ends))
    return Tokens([text[start:end] for start, end in zip(starts, ends, strict=True)], starts)


def token_offsets(text: str, tokenization: str = "conll") -> Offsets:
    """The `(start, end)` of each token of `text`."""
    return tokens_of(VisibleText(text), require_tokenization(tokenization)).offsets()


def is_address(word: str) -> bool:
    """Whether a token is an e-mail address or a URL. A bare `Amazon.com` is a name."""
    return "." in word and _ADDRESS.match(shape_of(word)) is not None


def cut_at(tokens: Tokens, text: str, ranges: Sequence[tuple[int, int]]) -> Tokens:
    """Split the tokens that an edge of a range cuts. A range inside markup gets its own."""
    offsets = tokens.offsets()
    hidden: Offsets = []
    for start, end in sorted(ranges):
        before = bisect_left(tokens.starts, end) - 1
        if before < 0 or offsets[before][1] <= start:
            if hidden and start < hidden[-1][1]:
                start, end = hidden[-1][0], max(end, hidden.pop()[1])
            hidden.append((start, end))
    for start, end in hidden:
        chunks = re.finditer(r"\S+", text[start:end])
        offsets += [(start + c.start(), start + c.end()) for c in chunks if normalize(c[0]).strip()]
    edges = sorted({edge for each in ranges for edge in each})
    offsets.sort()
    starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
    cuts = [edge for edge in edges if bisect_left(starts, edge) > bisect_right(ends, edge)]
    return Tokens.at(list(zip(sorted(starts + cuts), sorted(ends + cuts), strict=True)), text)


def locate(words: Iterable[str], text: str) -> Offsets:
    """The offsets of `words`, which another tokenizer cut out of `text` in order."""
    offsets, end = [], 0
    for word in words:
        if not word.strip():
            continue
        start = text.find(word, end)
        if start < 0:
            raise CorpusError(
                f"The tokenizer returned {word!r}, which is not in the text after offset {end}. "
                "Use a tokenizer that keeps spellings, or pass Sentence a list of tokens."
            )
        end = start + len(word)
        offsets.append((start, end))
    return offsets


class Tokenizer:
    """The default tokenizer. A subclass, or any function, from text to words can replace it."""

    tokenization = "conll"  # for a subclass whose constructor does not call this one
    additional_split_characters: Sequence[str] = ()

    def __init__(
        self, tokenization: str = "conll", additional_split_characters: Sequence[str] | None = None
    ) -> None:
        self.tokenization = require_tokenization(tokenization)
        self.additional_split_characters = additional_split_characters or ()

    def tokenize(self, text: str) -> list[str]:
        return self.tokens_of(VisibleText(text)).words

    def tokens_of(self, visible: VisibleText) -> Tokens:
        tokens = tokens_of(visible, self.tokenization)
        if not self.additional_split_characters:
            return tokens
        marks = re.finditer(
            "|".join(map(re.escape, self.additional_split_characters)), visible.characters
        )
        return cut_at(tokens, visible.text, [visible.span(*mark.span()) for mark in marks])


class SpaceTokenizer(Tokenizer):
    """Splits at white space alone."""

    def tokenize(self, text: str) -> list[str]:
        return text.split()


TokenizerChoice = bool | Tokenizer | Callable[[str], list[str]]


def tokens_by(
    tokenizer: TokenizerChoice, visible: VisibleText, tokenization: str = "conll"
) -> Tokens:
    """Tokens by the default rules (True), by white space (False) or by the user's own."""
    if tokenizer is True:
        return tokens_of(visible, tokenization)
    # `locate` could find a word inside a tag, so it serves only where the offsets are unknown.
    if isinstance(tokenizer, Tokenizer) and type(tokenizer).tokenize is Tokenizer.tokenize:
        return tokenizer.tokens_of(visible)
    tokenize: Any = getattr(tokenizer, "tokenize", tokenizer or str.split)
    return Tokens.at(locate(tokenize(visible.text), visible.text), visible.text)
