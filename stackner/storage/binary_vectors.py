"""The binary files of word2vec and fastText. gensim reads them only on older Pythons."""

import struct
from typing import BinaryIO

import numpy as np

type Vectors = tuple[list[str], np.ndarray]

FASTTEXT_MAGIC = b"\xba\x16\x4f\x2f"
_WORDS_AT_ONCE = 4096


def read_word2vec(stream: BinaryIO) -> Vectors:
    count, width = map(int, stream.readline(100).split())
    words, values = [], bytearray()
    for _ in range(count):
        words.append(_word(stream, b" ").lstrip("\n"))
        values += _exactly(stream, 4 * width)
    return words, np.frombuffer(values, "<f4").reshape(count, width)


def read_fasttext(stream: BinaryIO) -> Vectors:
    # The magic number, the version and eight settings of training come first.
    shortest, longest, entries, count, pruned = _fields(stream, "<44x2i12x2i12xq")
    words = []
    for _ in range(entries):
        words.append(_word(stream, b"\0"))
        _exactly(stream, 9)  # its count, and whether it is a label
    is_quantised, rows, width = _fields(stream, "<?2q")
    if is_quantised or pruned > 0:
        raise ValueError("it is a quantised fastText model, not the full .bin")
    matrix = np.frombuffer(_exactly(stream, 4 * rows * width), "<f4").reshape(rows, width)
    words = words[:count]  # the rest are a classifier's labels
    return words, with_ngrams(words, matrix[:count], matrix[count:], range(shortest, longest + 1))


def with_ngrams(words: list[str], own: np.ndarray, ngrams: np.ndarray, sizes: range) -> np.ndarray:
    """fastText's `[words, width]` vectors: the mean of a word's own and its n-grams'."""
    vectors = own[: len(words)].astype(np.float32)
    for first in range(0, len(words) if len(ngrams) and sizes else 0, _WORDS_AT_ONCE):
        block = slice(first, first + _WORDS_AT_ONCE)
        owners, hashes = _ngram_hashes(words[block], sizes)
        present, starts, counts = np.unique(owners, return_index=True, return_counts=True)
        vectors[block][present] += np.add.reduceat(ngrams[hashes % len(ngrams)], starts)
        vectors[block][present] /= counts[:, None] + 1
    return vectors


def _ngram_hashes(words: list[str], sizes: range) -> tuple[np.ndarray, np.ndarray]:
    """For each n-gram of each `<word>`, in order: the word's index, and its FNV-1a hash."""
    owners = np.repeat(np.arange(len(words)), [len(word) + 2 for word in words])
    # fastText reads UTF-8 as signed bytes.
    data = np.frombuffer("".join(f"<{word}>" for word in words).encode(), np.int8)
    edges = np.append(np.flatnonzero(data >= -64), len(data))  # of characters
    is_kept = np.zeros((len(owners), sizes.stop), bool)  # [first character, size]
    hashes = np.zeros(is_kept.shape, np.uint32)
    state = np.full(len(owners), 2166136261, np.uint32)
    for size in range(1, min(sizes.stop, len(owners) + 1)):
        count = len(owners) - size + 1
        state, starts, stops = state[:count], edges[size - 1 : -1], edges[size:]
        for offset in range(4):
            within = starts + offset < stops
            state[within] ^= data[starts[within] + offset].astype(np.uint32)
            state[within] *= np.uint32(16777619)
        hashes[:count, size] = state
        is_kept[:count, size] = (owners[:count] == owners[size - 1 :]) & (size in sizes)
    marks = (np.diff(owners, prepend=-1) | np.diff(owners, append=-1)) != 0
    is_kept[marks, 1:2] = False  # `<` or `>` alone
    return owners[is_kept.nonzero()[0]], hashes[is_kept]


def _word(stream: BinaryIO, end: bytes) -> str:
    spelling = bytearray()
    while (byte := _exactly(stream, 1)) != end:
        spelling += byte
    # The original tools cut long words in the middle of a character.
    return spelling.decode(errors="backslashreplace")


def _fields(stream: BinaryIO, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, _exactly(stream, struct.calcsize(layout)))


def _exactly(stream: BinaryIO, size: int) -> bytes:
    if len(data := stream.read(size)) != size:
        raise EOFError("it ends early")
    return data
