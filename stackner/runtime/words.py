"""From words to the rows of a table of vectors."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from stackner.data.batch import Batch

_DIGIT = re.compile(r"\d")
_ASCII_DIGITS = {digit: str.maketrans("0123456789", digit * 10) for digit in "#0"}


def _hashes_of(words: Sequence[str]) -> np.ndarray:
    """With the length mixed in: Python hashes a string's bytes, which `H1` and `ㅈ` share."""
    hashes, lengths = (np.fromiter(map(each, words), np.int64, len(words)) for each in (hash, len))
    return hashes ^ lengths


class Vocabulary:
    """The row after the last word's is for every other word.

    `title_case` lets a cased vocabulary answer for `OSLO` and `oslo` with `Oslo`.

    A word is known by Python's 64-bit hash of it, whose low bits choose a slot that holds its row.
    A dict of all the words takes longer to build, more memory, and a cache miss for most tokens.
    """

    def __init__(self, words: Sequence[str], title_case: bool) -> None:
        self.words = words
        self.title_case = title_case
        self._hashes = np.append(_hashes_of(words), -1)  # for the empty slots
        self._mask = (4 << len(words).bit_length()) - 1
        slots, rows = self._hashes[:-1] & self._mask, np.arange(len(words), dtype=np.int32)
        self._slots = np.full(self._mask + 1, len(words), np.int32)
        np.minimum.at(self._slots, slots, rows)  # the first of two entries for one word wins
        displaced = rows[self._hashes[self._slots[slots]] != self._hashes[:-1]][::-1].tolist()
        self._displaced = {words[row]: row for row in displaced}
        self._views = self._slots.data, self._hashes.data  # quicker for one item
        self._mixed_case: dict[str, str] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.words, self.title_case)  # each process has its own hashes

    def row_of(self, word: str) -> int | None:
        """For that very spelling."""
        (slots, hashes), key = self._views, hash(word) ^ len(word)
        return row if hashes[row := slots[key & self._mask]] == key else self._displaced.get(word)

    def rows_of(self, words: list[str]) -> np.ndarray:
        keys = _hashes_of(words)
        rows = self._slots.take(keys & self._mask).astype(np.int64)
        missing = np.flatnonzero(self._hashes.take(rows) != keys).tolist()
        nearest = {word: self._nearest(word) for word in {words[at] for at in missing}}
        rows[missing] = [nearest[words[at]] for at in missing]
        return rows

    def _nearest(self, word: str) -> int:
        if word in self._displaced:
            return self._displaced[word]
        if self.title_case and (row := self.row_of(word.title())) is not None:
            return row
        if (row := self.row_of(lower := word.lower())) is not None:
            return row
        for digit in "" if word.isalpha() else "#0":
            spelling = (
                lower.translate(_ASCII_DIGITS[digit])
                if lower.isascii()
                else _DIGIT.sub(digit, lower)
            )
            if (row := self.row_of(spelling)) is not None:
                return row
        return len(self.words)

    def usual_spelling(self, word: str) -> str:
        """Its first spelling in any letter case: vector files put common words first."""
        if self._mixed_case is None:  # a table of all the others would take 30 MB
            self._mixed_case = {
                lower: each
                for each in reversed(self.words)
                if each != (lower := each.lower()) and each != lower.capitalize()
            }
        lower, first = word.lower(), len(self.words)
        for each in (lower, lower.capitalize(), self._mixed_case.get(lower)):
            if each and (row := self.row_of(each)) is not None:
                if row < first and each.lower() == lower:
                    word, first = each, row
        return word

    def spellings(self, batch: Batch, lower_capitalized: bool, restore_case: bool) -> list[str]:
        """What `WordEmbeddings` with those settings looks up for each token."""
        words = batch.words
        if restore_case:
            words, start, usual = words.copy(), 0, functools.cache(self.usual_spelling)
            for text, stop in zip(batch.texts, batch.lengths.cumsum().tolist(), strict=True):
                if text.isupper() or text.islower():
                    words[start:stop] = map(usual, words[start:stop])
                start = stop
        if lower_capitalized:
            words = [word if word.isupper() else word.lower() for word in words]
        return words


def one_hot_items(batch: Batch, field: str) -> list[str]:
    """Each token's text, or its label in the layer `field`."""
    if field == "text":
        return batch.words
    return [token.get_label(field).value for sentence in batch.sentences for token in sentence]
