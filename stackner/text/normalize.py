"""The spelling that models read. The caller's text, which offsets point into, is never changed."""

import unicodedata

import regex

# Terminal colour codes, format characters, variation selectors, and controls other than spaces.
INVISIBLE = (
    r"(?:\x1b\[[0-9;]{0,20}m"
    r"|[\p{Default_Ignorable_Code_Point}\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f])"
)
_INVISIBLE = regex.compile(INVISIBLE)

_PLAIN_FORMS = {"'": "‘’‚‛ʼ", '"': "“”„‟«»", "-": "‐‑"}


def straighten(text: str) -> str:
    """Replace typographic quotes and hyphens with ASCII ones. The length stays the same."""
    for plain, typographic in _PLAIN_FORMS.items():
        for character in typographic:
            text = text.replace(character, plain)
    return text


def normalize(text: str) -> str:
    """Drop invisible characters, compose accents and straighten quotes."""
    if text.isascii() and text.isprintable():
        return text
    return straighten(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)))


def normalize_words(words: list[str]) -> list[str]:
    """`normalize` each word; plain ASCII, the usual case, costs one check for the whole list."""
    joined = "".join(words)
    if joined.isascii() and joined.isprintable():
        return words
    return [normalize(word) for word in words]
