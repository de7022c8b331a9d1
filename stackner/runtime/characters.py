"""From a batch to the characters that an LSTM reads, and the places whose states are kept."""

from typing import NamedTuple

import numpy as np

from stackner.data.batch import Batch
from stackner.text.alphabet import Alphabet


class Reading(NamedTuple):
    characters: np.ndarray  # [positions]: indices, sequence after sequence
    lengths: np.ndarray  # [sequences]
    kept: np.ndarray  # the positions whose states are wanted


def read_sentences(
    batch: Batch, alphabet: Alphabet, start: str, is_forward: bool, with_whitespace: bool
) -> Reading:
    """For a language model: `start`, the words joined by spaces, and a space.

    Each token's state is the one at the space beyond it or, without white space, just before.
    """
    sizes, margin = batch.word_sizes + 1, len(start)
    lengths = np.fromiter(map(len, batch.texts), np.int64) + (margin + 1)
    sentence_of = np.repeat(np.arange(len(lengths)), batch.lengths)
    if is_forward:
        text = start + f" {start}".join(batch.texts) + " "
        spaces = sizes.cumsum() + (margin * sentence_of + (margin - 1))
    else:  # everything is reversed, so the last sentence comes first
        text = (" " + f"{start[::-1]} ".join(batch.texts) + start[::-1])[::-1]
        spaces = (len(text) - 1) - (sizes.cumsum() - sizes + margin * sentence_of)
        lengths = lengths[::-1].copy()
    return Reading(alphabet.encode(text).astype(np.int64), lengths, spaces - (not with_whitespace))


def read_words(batch: Batch, alphabet: Alphabet, as_flair: bool) -> tuple[list[Reading], list[int]]:
    """Each distinct word from its start and from its end, and which of them each token is.

    The weights of a Flair model were trained under two quirks. The backward LSTM reads only the
    last character. A word that recurs in its sentence takes, but for the last time, another's
    vector.
    """
    words = batch.words
    if as_flair:
        words = [word for each in batch.sentence_words for word in _as_flair(each, alphabet)]
    distinct: dict[str, int] = {}
    rows = [distinct.setdefault(word or " ", len(distinct)) for word in words]
    readings = []
    for texts in (list(distinct), [word[-1] if as_flair else word[::-1] for word in distinct]):
        lengths = np.array([len(text) for text in texts], np.int64)
        characters = alphabet.encode("".join(texts)).astype(np.int64)
        readings.append(Reading(characters, lengths, lengths.cumsum() - 1))
    return readings, rows


def _as_flair(words: list[str], alphabet: Alphabet) -> list[str]:
    spellings = [alphabet.encode(word).tobytes() for word in words]
    last = {spelling: index for index, spelling in enumerate(spellings)}
    by_length = sorted(words, key=len, reverse=True)
    return [(words if last[key] == at else by_length)[at] for at, key in enumerate(spellings)]
