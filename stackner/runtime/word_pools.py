"""Each word's vector beside the pool of that word's vectors so far in its passage."""

from collections.abc import Callable

import numpy as np

from stackner.data import Sentence
from stackner.data.batch import Batch

POOLINGS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "min": np.minimum,
    "max": np.maximum,
    "mean": np.add,
    "fade": lambda memory, vector: (memory + vector) / 2,
}


def with_pools(
    batch: Batch, embed: Callable[[Batch], np.ndarray], pooling: str, only_capitalized: bool
) -> np.ndarray:
    """`[tokens, 2 * width]`, where `embed` gives `[tokens, width]`."""
    passages = []
    for passage, places, rows in batch.passages():
        count = np.searchsorted(np.cumsum([*map(len, passage)]), places.max(), "right") + 1
        passages.append(([words for words in passage[:count] if words], places, rows))
    own = embed(Batch([Sentence(words) for passage, *_ in passages for words in passage]))
    joined, start = np.empty((batch.lengths.sum(), 2 * own.shape[1]), np.float32), 0
    for passage, places, rows in passages:
        vectors = own[start : (start := start + sum(map(len, passage)))]
        pools = _pools(passage, vectors, pooling, only_capitalized)
        joined[rows] = np.hstack([vectors[places], pools[places]])
    return joined


def _pools(
    passage: list[list[str]], vectors: np.ndarray, pooling: str, only_capitalized: bool
) -> np.ndarray:
    """`[tokens, width]`, as the memory stands once each token's sentence has been read."""
    merge, pooled, start = POOLINGS[pooling], vectors.copy(), 0
    memory: dict[str, tuple[np.ndarray, int]] = {}
    for words in passage:
        rows = enumerate(words, start)
        kept = [(row, word) for row, word in rows if not only_capitalized or word[:1].isupper()]
        for row, word in kept:
            pool, count = memory.get(word, (vectors[row], 0))
            memory[word] = (merge(pool, vectors[row]) if count else pool, count + 1)
        for row, word in kept:
            pool, count = memory[word]
            pooled[row] = pool / count if pooling == "mean" else pool
        start += len(words)
    return pooled
