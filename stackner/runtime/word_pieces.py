"""A word's vector from the vectors of its pieces."""

import unicodedata
from collections.abc import Callable
from itertools import chain

import numpy as np
import regex

KINDS = ("wordpiece", "bytes", "sentencepiece")

# WordPiece reads each punctuation mark and Han character as a word of its own.
_ALONE = r"\p{P}\p{Han}!-/:-@\[-`{-~"
_WORDPIECE_UNITS = regex.compile(rf"[^{_ALONE}\s]+|\S")
_LONGEST_WORD = 100  # characters; the rest of a longer word is not read
_MOST_REMEMBERED_WORDS = 100_000


class PieceMatcher:
    """Cuts a word into the longest known pieces, from the left.

    That is WordPiece's own rule. BPE and Unigram tokenizers sometimes cut elsewhere, which costs
    nothing here, since a tagger is trained on these cuts.
    """

    def __init__(self, pieces: list[str], kind: str) -> None:
        """A piece that begins a word has a space before it."""
        if kind not in KINDS:
            raise ValueError(f"Unknown kind of word pieces {kind!r}")
        self._kind = kind
        self._rows = dict(zip(pieces, range(len(pieces)), strict=True))
        self._unknown_row = len(pieces)
        self._longest = max(map(len, pieces))
        # An uncased vocabulary has capitals only in a few special tokens.
        capitalized = sum(piece.istitle() for piece in pieces[:: 1 + len(pieces) // 2000])
        self._is_uncased = capitalized < min(len(pieces), 2000) / 100
        self._remembered: dict[str, list[int]] = {}

    def __call__(self, word: str) -> list[int]:
        """One or more rows. That of a character with no piece is the row after the last piece's."""
        if (rows := self._remembered.get(word)) is None:
            if len(self._remembered) >= _MOST_REMEMBERED_WORDS:
                self._remembered.clear()
            if len(word) > _LONGEST_WORD:
                return self(word[:_LONGEST_WORD])
            rows = [row for unit in self._units(word) for row in self._match(f" {unit}")]
            rows = self._remembered[word] = rows or [self._unknown_row]
        return rows

    def _units(self, word: str) -> list[str]:
        word = word.lower() if self._is_uncased else word
        if not word.isascii():
            if self._kind == "bytes":
                return [word.encode(errors="replace").decode("latin-1")]
            word = "".join(map(self._known_spelling, word))
        is_whole = self._kind != "wordpiece" or (word.isascii() and word.isalnum())
        return [word] if is_whole else _WORDPIECE_UNITS.findall(word)

    def _known_spelling(self, letter: str) -> str:
        """Many vocabularies leave out accents, ligatures and full-width forms."""
        if letter in self._rows or f" {letter}" in self._rows:
            return letter
        parts = unicodedata.normalize("NFKD", letter)
        return "".join(part for part in parts if unicodedata.category(part) != "Mn")

    def _match(self, text: str) -> list[int]:
        known, rows, start = self._rows, [], 0
        while start < len(text):
            stop = min(len(text), start + self._longest)
            while stop > start + 1 and text[start:stop] not in known:
                stop -= 1
            if stop > 1:  # the space alone says nothing
                rows.append(known.get(text[start:stop], self._unknown_row))
            start = stop
        return rows


def checked_length(length: int, width: int) -> int:
    """The length of the word vectors to make from a table of that width."""
    if not width <= length <= 3 * width:
        raise ValueError(f"This table gives an embedding_length of at most {3 * width}.")
    return length


def word_vectors(
    words: list[str],
    matcher: PieceMatcher,
    vectors_at: Callable[[np.ndarray], np.ndarray],
    step: float,
    length: int,
) -> np.ndarray:
    """`[words, length]`: all of a word's pieces pooled, then the start of its first and its last.

    `vectors_at` gives `[rows, width]` of the table, in 8-bit multiples of `step`.
    """
    distinct: dict[str, int] = {}
    places = [distinct.setdefault(word, len(distinct)) for word in words]
    cuts = list(map(matcher, distinct))
    counts = np.fromiter(map(len, cuts), np.int64, len(cuts))
    pieces = vectors_at(np.fromiter(chain.from_iterable(cuts), np.int64))
    stops = counts.cumsum()
    firsts, width = stops - counts, pieces.shape[1]
    sums = pieces[firsts].astype(np.int16)
    for index in range(1, counts.max()):
        longer = np.flatnonzero(counts > index)
        sums[longer] += pieces[firsts[longer] + index]
    vectors = np.empty((len(cuts), length), np.float32)
    middle = (width + length + 1) // 2
    # Over the root of their number, long words' vectors are about as large as short ones'.
    np.multiply(sums, (step / np.sqrt(counts, dtype=np.float32))[:, None], out=vectors[:, :width])
    for rows, columns in [(firsts, vectors[:, width:middle]), (stops - 1, vectors[:, middle:])]:
        np.multiply(pieces[rows, : columns.shape[1]], np.float32(step), out=columns)
    return vectors.take(places, 0)
