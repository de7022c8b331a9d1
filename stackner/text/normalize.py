"""The spelling that models read. The caller's text, which offsets point into, is never changed."""

import re
import unicodedata

import regex

from stackner.text.markup import REFERENCE, referenced

COLOUR_CODE = r"\x1b\[[0-9;]{0,20}m"
# Format characters, variation selectors, and controls other than spaces.
INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f]"
_UNSEEN = regex.compile(f"{COLOUR_CODE}|{INVISIBLE}")
_REFERENCE = re.compile(REFERENCE)

_PLAIN_FORMS = {"'": "‘’‚‛ʼ", '"': "“”„‟«»", "-": "‐‑"}


def straighten(text: str) -> str:
    """Replace typographic quotes and hyphens with ASCII ones. The length stays the same."""
    for plain, typographic in _PLAIN_FORMS.items():
        for character in typographic:
            text = text.replace(character, plain)
    return text


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable() and not ("&" in text and ";" in text)


def normalize(text: str) -> str:
    """Read character references, drop invisible characters, compose accents, straighten quotes."""
    if _is_plain(text):
        return text
    text = _REFERENCE.sub(lambda reference: referenced(reference[0]), text)
    return straighten(unicodedata.normalize("NFC", _UNSEEN.sub("", text)))


def normalize_words(words: list[str]) -> list[str]:
    """`normalize` each word; plain ASCII, the usual case, costs one check for the whole list."""
    if _is_plain("".join(words)):
        return words
    return [word if word.isascii() and word.isalpha() else normalize(word) for word in words]
