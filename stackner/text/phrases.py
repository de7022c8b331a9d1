"""Finding any number of phrases in a text, as whole words and across any spacing."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, compress, count

from stackner.text.normalize import normalize
from stackner.text.visible import ACCENT, BLOCK, JOINER, LETTERS, SELECTOR, VisibleText

_INSIDE = f"[{LETTERS}0-9{ACCENT}]"
_SEEN = rf"[^\s{JOINER}{SELECTOR}]"  # an emoji is the same with or without these
_JOINT = r"(?:_+|'(?=[tT]\b)|[.,](?<=\d.)(?=\d))"
# These cut a text's shape into words and single marks. `Don't`, `2.5` and `a_b` are one word each.
# Starting with one class, and settling a word at the space after it, is quicker.
WORDS = re.compile(
    rf"({_SEEN}(?:(?<={_INSIDE}){_INSIDE}*(?:(?= )|(?:{_JOINT}{_INSIDE}+){{0,99}})|))"
)
# Finer, so that `Holt` is found in `holt_2024` too.
WORD_PARTS = re.compile(rf"([{LETTERS}{ACCENT}]+(?:'t\b)?|\d+(?:[.,]\d+){{0,99}}|{_SEEN})")
_NOT_ASCII = re.compile(r"[^\0-\x7f]")
_PARAGRAPH_END = re.compile(rf"{BLOCK}|(?:\r\n|\r(?!\n)|\n)\s*[\r\n]")


class Phrases[Value]:
    """A trie of words, so the time to search does not grow with the number of phrases."""

    def __init__(self, ignore_case: bool = False, words: re.Pattern[str] = WORDS) -> None:
        self._ignore_case, self._words = ignore_case, words
        # Nodes are numbers. Most words of a text start no phrase, and cost one look-up.
        self._first: dict[str, int] = {}
        self._next: dict[tuple[int, str], int] = {}
        self._values: dict[int, Value] = {}

    def __len__(self) -> int:
        return len(self._values)

    def words_of(self, phrase: str) -> list[str]:
        return self._read(VisibleText(phrase, keeps_tags=True))[0]

    def add(self, words: list[str], value: Value) -> None:
        """A phrase that is already there keeps its value."""
        first, following = self._first, self._next
        node = first.setdefault(words[0], -1 - len(first))
        for word in words[1:]:
            node = following.setdefault((node, word), len(following))
        self._values.setdefault(node, value)

    def find(self, visible: VisibleText) -> Iterator[tuple[int, int, Value]]:
        """Every match, overlapping ones too, by its offsets in the given text."""
        words, parts = self._read(visible)
        edges: list[int] = []
        following, values = self._next, self._values
        for first in compress(count(), map(self._first.__contains__, words)):
            node, stop = self._first[words[first]], first + 1
            while True:
                if node in values and (words[first] != "." or _is_whole(parts, first, stop)):
                    edges = edges or list(accumulate(map(len, parts)))
                    yield *visible.span(edges[2 * first], edges[2 * stop - 1]), values[node]
                if stop == len(words) or (step := (node, words[stop])) not in following:
                    break
                if parts[2 * stop] != " " and _PARAGRAPH_END.search(parts[2 * stop]):
                    break
                node, stop = following[step], stop + 1

    def _read(self, visible: VisibleText) -> tuple[list[str], list[str]]:
        """The words as they are compared, and the shape's gaps and words in turn."""
        parts = self._words.split(visible.shape.lower() if self._ignore_case else visible.shape)
        words, text = parts[1::2], visible.characters
        if not text.isascii():  # the shape has only stand-ins for some words
            edges, stop = list(accumulate(map(len, parts))), 0
            while found := _NOT_ASCII.search(text, stop):
                at = bisect_right(edges, found.start())
                stop = edges[at]
                if at % 2:
                    word = normalize(text[edges[at - 1] : stop])
                    words[at // 2] = word.casefold() if self._ignore_case else word
        return words, parts


def _is_whole(parts: list[str], first: int, stop: int) -> bool:
    """`.NET` is neither in `example.NET` nor in `It rose. NET`."""
    if stop - first == 1:
        return True
    return not parts[2 * first + 2] and not (
        first and not parts[2 * first] and parts[2 * first - 1].isalnum()
    )
