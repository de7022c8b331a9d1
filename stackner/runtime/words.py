"""From words to the rows of a table of vectors."""

import re
from collections.abc import Sequence
from itertools import repeat

import numpy as np

from stackner.data.batch import Batch

_DIGIT = re.compile(r"\d")
_ASCII_DIGITS = {digit: str.maketrans("0123456789", digit * 10) for digit in "#0"}


class Vocabulary:
    """The row after the last word's is for every other word.

    `title_case` lets a cased vocabulary answer for `OSLO` and `oslo` with `Oslo`.
    """

    def __init__(self, words: Sequence[str], title_case: bool) -> None:
        self.words = words
        self.title_case = title_case
        # Reversed, so that the first of two entries for one word wins.
        self.rows = dict(zip(reversed(words), range(len(words) - 1, -1, -1), strict=True))
        self._mixed_case: dict[str, str] | None = None

    def rows_of(self, words: list[str]) -> np.ndarray:
        rows = np.fromiter(map(self.rows.get, words, repeat(-1)), np.int64, len(words))
        missing = np.flatnonzero(rows < 0).tolist()
        nearest = {word: self._nearest(word) for word in {words[at] for at in missing}}
        rows[missing] = [nearest[words[at]] for at in missing]
        return rows

    def _nearest(self, word: str) -> int:
        rows, lower = self.rows, word.lower()
        if self.title_case and (title := word.title()) in rows:
            return rows[title]
        if lower in rows:
            return rows[lower]
        for digit in "" if word.isalpha() else "#0":
            spelling = (
                lower.translate(_ASCII_DIGITS[digit])
                if lower.isascii()
                else _DIGIT.sub(digit, lower)
            )
            if spelling in rows:
                return rows[spelling]
        return len(self.words)

    def usual_spelling(self, word: str) -> str:
        """Its first spelling in any letter case: vector files put common words first."""
        if self._mixed_case is None:  # a table of all the others would take 30 MB
            self._mixed_case = {
                each.lower(): each
                for each in reversed(self.words)
                if each not in (lower := each.lower(), lower.capitalize())
            }
        lower = word.lower()
        spellings = {lower, lower.capitalize(), self._mixed_case.get(lower, lower)}
        known = [each for each in spellings if each in self.rows and each.lower() == lower]
        return min(known, key=self.rows.__getitem__, default=word)

    def spellings(self, batch: Batch, lower_capitalized: bool, restore_case: bool) -> list[str]:
        """What `WordEmbeddings` with those settings looks up for each token."""
        words = batch.words
        if restore_case:
            words, start = words.copy(), 0
            for text, stop in zip(batch.texts, batch.lengths.cumsum().tolist(), strict=True):
                if text.isupper() or text.islower():
                    words[start:stop] = map(self.usual_spelling, words[start:stop])
                start = stop
        if lower_capitalized:
            words = [word if word.isupper() else word.lower() for word in words]
        return words


def one_hot_items(batch: Batch, field: str) -> list[str]:
    """Each token's text, or its label in the layer `field`."""
    if field == "text":
        return batch.words
    return [token.get_label(field).value for sentence in batch.sentences for token in sentence]
