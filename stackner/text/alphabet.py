"""Characters to the indices of a language model's dictionary, a whole text at a time."""

from collections.abc import Collection

import numpy as np


class Alphabet:
    """A table from code point to index. Characters that the dictionary lacks get index 0."""

    def __init__(self, dictionary: Collection[str]) -> None:
        indices = {ord(item): index for index, item in enumerate(dictionary) if len(item) == 1}
        self.dtype = np.min_scalar_type(len(dictionary))
        # One spare entry at the end catches every higher code point.
        self._table = np.zeros(max(indices, default=0) + 2, self.dtype)
        self._table[list(indices)] = list(indices.values())

    def encode(self, text: str) -> np.ndarray:
        """`[len(text)]` indices."""
        code_points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
        return self._table.take(code_points, mode="clip")
