"""Text to token offsets, following the habits of the CoNLL-03 corpus.

Hyphenated words, numbers, abbreviations, URLs and addresses stay whole; possessives and
contractions are split off. Every repeat that can fail is bounded, so time is linear in the text.
"""

from collections.abc import Callable, Iterable

import regex

from stackner.errors import CorpusError
from stackner.text.normalize import INVISIBLE, straighten

Offsets = list[tuple[int, int]]

# Abbreviations that lead into a name, so they never end a sentence.
TITLES = frozenset(
    "Mr Mrs Ms Mx Messrs Dr Prof Rev Fr Hon Pres Gov Sen Sens Rep Reps Gen Col Maj Capt Lt Sgt "
    "Cpl Pvt Adm Cmdr Brig Supt Det Insp Mt Ft vs cf".split()
)
_ABBREVIATIONS = TITLES | frozenset(
    "Inc Corp Co Cos Ltd Bros Pty Assn Dept Univ Jr Sr St Ste Ave Blvd Rd Ph.D etc approx v "
    "Jan Feb Aug Sep Sept Oct Nov Dec Ala Ariz Calif Colo Conn Fla Ga Kan Ky Md Mich Minn "
    "Mont Neb Nev Okla Tenn Va Vt Wis Wyo".split()
)
# These are ordinary words too, and abbreviations only before a number.
_BEFORE_NUMBER = "No Nos Vol Fig Art Sec Ch Mar Apr Jun Jul no vol fig pp p ca".split()


def _any_spelling(words: Iterable[str]) -> str:
    spellings = {form for word in words for form in (word, word.upper())}
    return "|".join(regex.escape(form) for form in sorted(spellings))


_SPACE = r"\s\x1c-\x1f"
_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}"
_LETTER = rf"[[\p{{L}}\p{{N}}_]--[{_UNSPACED_SCRIPTS}]]"
_INSIDE = rf"[[\p{{L}}\p{{N}}\p{{M}}_]--[{_UNSPACED_SCRIPTS}]]"
_CLITIC = rf"'(?i:s|d|m|re|ve|ll)(?!{_INSIDE})"
_NOT = rf"(?i:n't)(?!{_INSIDE})"
_URL_BODY = rf"[^{_SPACE}<>\"()\[\]{_UNSPACED_SCRIPTS}\u3000-\u303f\uff00-\uffef]"
_JOINT = rf"""(?: -(?={_LETTER})                        # Oslo-based, 6-4
                | (?!{_CLITIC})'(?=\p{{L}})             # O'Neil
                | (?<=\d)[.,:/](?=\d)                   # 3.50, 10:30
                | (?<=\p{{Lu}})&(?=\p{{Lu}})            # AT&T
                | \.(?=\p{{Ll}}{{2}})(?<=\w\w\.)        # Amazon.com
              )"""

_TOKEN = regex.compile(
    rf"""
    (?=[^{_SPACE}]) (?:
      [A-Za-z]++(?=[ ]|,[ ])                            # most tokens: settle them at once
    | (?i:https?://|ftp://|www\.) (?:{_URL_BODY}|\({_URL_BODY}{{0,200}}+\))+ (?<![.,;:!?'])
    | {_LETTER}[\w.+-]{{0,63}}+ @ (?:[\w-]{{1,63}}+\.){{1,8}} {_LETTER}{{2,}}
    | (?:\p{{L}}\.){{2,}}+ (?:-{_LETTER}++)*+           # U.S., e.g., U.S.-led
    | (?:\p{{Lu}}\.){{1,8}} \p{{Lu}} (?!{_INSIDE})      # U.S
    | (?=[A-Za-z]{{1,6}}+\.) (?:
        (?:{_any_spelling(_ABBREVIATIONS)}) \.(?!\.|com\b)
      | (?:{_any_spelling(_BEFORE_NUMBER)}) \.(?=\s?\d)
    )
    | (?!I\.)\p{{Lu}}\p{{M}}*+ \.(?!\.)                 # an initial
    | \p{{L}}{{1,6}}?(?={_NOT}) | {_NOT} | (?<=[\w.]){_CLITIC}
    | (?:(?<![\w.])(?:[@\#](?=\p{{L}})|[-+.](?=\d)))?   # @name, -3, .5
      {_LETTER}{_INSIDE}*+ (?:{_JOINT}{_INSIDE}++)*+
    | \.{{2,}} | -{{2,}} | [!?]+
    | \p{{Regional_Indicator}}{{2}}
    | . (?:[\p{{M}}\p{{Emoji_Modifier}}]|\u200d\p{{Extended_Pictographic}})*+
    )""",
    regex.VERBOSE | regex.VERSION1,
)
# Joiners and selectors inside an emoji are part of its picture, so they stay in its token.
_IGNORED = regex.compile(
    rf"""{INVISIBLE}
    (?<!\p{{Extended_Pictographic}}\ufe0f)
    (?!(?<=[\p{{Extended_Pictographic}}\p{{Emoji_Modifier}}]\ufe0f?\u200d)\p{{Extended_Pictographic}})
    """,
    regex.VERBOSE,
)
_CHUNK = regex.compile(rf"[^{_SPACE}]+")


def token_offsets(text: str) -> Offsets:
    """The `(start, end)` of each token of `text`."""
    if not text.isascii():
        text = straighten(text)
    ignored = set() if text.isprintable() and text.isascii() else _ignored_positions(text)
    if not ignored:
        return [match.span() for match in _TOKEN.finditer(text)]
    # Tokenise as if the invisible characters were absent, then point back into the real text.
    kept = [position for position in range(len(text)) if position not in ignored]
    visible = "".join([text[position] for position in kept])
    return [(kept[match.start()], kept[match.end() - 1] + 1) for match in _TOKEN.finditer(visible)]


def _ignored_positions(text: str) -> set[int]:
    return {position for match in _IGNORED.finditer(text) for position in range(*match.span())}


def whitespace_offsets(text: str) -> Offsets:
    """The `(start, end)` of each run of characters between white space."""
    return [match.span() for match in _CHUNK.finditer(text)]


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

    def tokenize(self, text: str) -> list[str]:
        return [text[start:end] for start, end in token_offsets(text)]


TokenizerChoice = bool | Tokenizer | Callable[[str], list[str]]


def offsets_by(tokenizer: TokenizerChoice, text: str) -> Offsets:
    """Token offsets by the default rules (True), by white space (False) or by the user's own."""
    if isinstance(tokenizer, bool):
        return token_offsets(text) if tokenizer else whitespace_offsets(text)
    tokenize = tokenizer.tokenize if hasattr(tokenizer, "tokenize") else tokenizer
    return locate(tokenize(text), text)
