"""A text as its reader sees it, and the way back to offsets in the text as it was given."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable

import regex

from stackner.text.markup import LINK_PATH, REFERENCE, referenced, tags_in
from stackner.text.normalize import COLOUR_CODE, INVISIBLE, straighten

# In a text's shape, one character stands for each class of characters outside ASCII. Python's own
# `re` can then do the matching, about three times as fast as `regex` with Unicode properties.
UPPER, LOWER, UNCASED, ACCENT = "Ä", "ä", "ª", "´"
UNSPACED, FULL_STOP, ELLIPSIS, FOOTNOTE, BULLET, DASH = "¤", "¶", "¨", "¹", "·", "¯"
EMOJI, FLAG, JOINER, SELECTOR, _HIDDEN, _SYMBOL = "©", "®", "¬", "¸", "\0", "§"
# White space: where an inline tag was, and a block tag, a page break or a paragraph separator.
INLINE, BLOCK = "\x1f", "\f"

LETTERS = f"A-Za-z{UPPER}{LOWER}{UNCASED}"

_CLASSES = {
    r"\x1b": "\x1b",
    r"[\f\x1c-\x1e\u2029]": BLOCK,
    r"[\v\x85\u2028]": "\n",
    r"[\s\x1f]": " ",
    r"\u200d": JOINER,
    r"\ufe0f": SELECTOR,
    INVISIBLE: _HIDDEN,
    "[。！？｡।॥؟۔።]": FULL_STOP,
    "[」』）】]": ")",
    "…": ELLIPSIS,
    "[¹²³⁰⁴-⁹†‡]": FOOTNOTE,
    "[•◦‣⁃▪●■·]": BULLET,
    r"\p{Pd}": DASH,
    r"[\p{Han}\p{Hiragana}]": UNSPACED,
    r"[\p{Lu}\p{Lt}]": UPPER,
    r"\p{Ll}": LOWER,
    r"[\p{L}\p{Nl}]": UNCASED,
    r"\p{Nd}": "0",
    r"[\p{M}\p{Emoji_Modifier}]": ACCENT,
    r"[\u3000-\u303f\uff00-\uffef]": UNSPACED,
    r"\p{Regional_Indicator}": FLAG,
    r"\p{Extended_Pictographic}": EMOJI,
    ".": _SYMBOL,
}
_CLASS = regex.compile("|".join(f"({members})" for members in _CLASSES))
_STAND_INS = ["", *_CLASSES.values()]


class _Shapes(dict[int, str]):
    """A table for `str.translate` that classifies each character when it first comes."""

    def __missing__(self, code: int) -> str:
        shape = straighten(chr(code))
        if shape == chr(code) and (found := _CLASS.match(shape)):
            shape = _STAND_INS[found.lastindex or 0]
        self[code] = shape
        return shape


_SHAPES = _Shapes()
_UNUSUAL = re.compile(r"[^ -~\t\n\r][^ -~\t\n\r]*")  # `re` scans quickly for a leading class
# Joiners and selectors inside an emoji are part of its picture, so they stay in its token.
_UNSEEN = re.compile(
    rf"""(?P<picture>{EMOJI}(?:[{SELECTOR}{ACCENT}]|{JOINER}{EMOJI})*)
    | [{_HIDDEN}{JOINER}{SELECTOR}]+ | {COLOUR_CODE} | \x1b""",
    re.VERBOSE,
)
_REFERENCE = re.compile(REFERENCE)
_QUOTING = re.compile(r"^>(?: ?>)*(?![=\d])", re.MULTILINE)

_Edit = tuple[int, int, str, str]  # start, end, what is read there, and its shape


def shape_of(text: str) -> str:
    """The text with each character outside ASCII replaced by the one for its class."""
    if text.isascii() and text.isprintable():
        return text
    return _UNUSUAL.sub(lambda run: run[0].translate(_SHAPES), text)


class VisibleText:
    """Invisible characters are gone, a reference is its character and a tag is white space.

    `shape` and `characters` have the same length. Their offsets are those of the given text
    unless `is_shifted`.
    """

    def __init__(self, text: str, keeps_tags: bool = False) -> None:
        self.text = self.characters = text
        self.shape = shape_of(text)
        self._edits = _edits(text, self.shape, keeps_tags)
        self.is_shifted = bool(self._edits)
        if self.is_shifted:
            self.characters = self._edited(text, [edit[2] for edit in self._edits])
            self.shape = self._edited(self.shape, [edit[3] for edit in self._edits])
            self._edit_starts, self._edit_ends, self._shifts = [], [], [0]
            for start, end, read, _ in self._edits:
                self._edit_starts.append(start - self._shifts[-1])
                self._edit_ends.append(start - self._shifts[-1] + len(read))
                self._shifts.append(self._shifts[-1] + end - start - len(read))

    def start(self, offset: int) -> int:
        """Where something that starts at this visible offset starts in the given text."""
        if not self.is_shifted:
            return offset
        return offset + self._shifts[bisect_right(self._edit_ends, offset)]

    def end(self, offset: int) -> int:
        """Where something that ends at this visible offset ends in the given text."""
        if not self.is_shifted:
            return offset
        return offset + self._shifts[bisect_left(self._edit_starts, offset)]

    def span(self, start: int, end: int) -> tuple[int, int]:
        return self.start(start), self.end(end)

    def _edited(self, text: str, replacements: Iterable[str]) -> str:
        parts: list[str] = []
        done = 0
        for (start, end, _, _), replacement in zip(self._edits, replacements, strict=True):
            parts += text[done:start], replacement
            done = end
        return "".join([*parts, text[done:]])


def _edits(text: str, shape: str, keeps_tags: bool) -> list[_Edit]:
    """In order, and none inside another."""
    found: list[_Edit] = []
    if "<" in text and not keeps_tags:
        for start, end, is_block in tags_in(text):
            found.append((start, end, *((BLOCK, BLOCK) if is_block else (" ", INLINE))))
    if "](" in text and not keeps_tags:
        found += [(*path.span(), " ", INLINE) for path in LINK_PATH.finditer(text)]
    if "\n>" in text:  # a quoted e-mail, whose marks would otherwise stand inside wrapped names
        found += [(*marks.span(), " ", INLINE) for marks in _QUOTING.finditer(text)]
    if "&" in text:
        for match in _REFERENCE.finditer(text):
            if (read := referenced(match[0])) != match[0]:
                seen = shape_of(read[:1]).strip(f"{_HIDDEN}{JOINER}{SELECTOR}\x1b")
                found.append((*match.span(), read[: len(seen)], seen))
    if shape is not text and any(mark in shape for mark in (_HIDDEN, JOINER, SELECTOR, "\x1b")):
        found += [(*each.span(), "", "") for each in _UNSEEN.finditer(shape) if not each["picture"]]
    edits: list[_Edit] = []
    for edit in sorted(found):
        if not edits or edit[0] >= edits[-1][1]:
            edits.append(edit)
    return edits
