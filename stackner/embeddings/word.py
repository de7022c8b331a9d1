"""Pretrained word vectors."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stackner.data.batch import Batch
from stackner.embeddings.base import TokenEmbeddings
from stackner.flair_gaps import accept_options
from stackner.models.loading import load_as
from stackner.nn.model import Model
from stackner.runtime.words import Vocabulary
from stackner.storage.bundled import BUNDLED, bundled_files
from stackner.storage.store import is_ours
from stackner.storage.vector_files import read_vectors


class WordTable(Model):
    """Words and a matrix with one row for each, then a row for every other word.

    With `step`, rows are stored as 8-bit multiples of it. `title_case` lets a cased vocabulary
    answer for `OSLO` and `oslo` with `Oslo`.
    """

    def __init__(
        self, words: list[str], width: int, step: float | None = None, title_case: bool = False
    ) -> None:
        super().__init__()
        self.step = step
        self.words = words
        self.title_case = title_case
        self.vocabulary = Vocabulary(words, title_case)
        matrix = torch.zeros(len(words) + 1, width, dtype=torch.int8 if step else torch.float32)
        self.matrix = nn.Parameter(matrix, requires_grad=False)

    @classmethod
    def of(
        cls,
        words: Sequence[str],
        vectors: np.ndarray,
        step: float | None = None,
        title_case: bool = False,
    ) -> WordTable:
        """From `[words, width]` vectors."""
        table = cls(list(words), vectors.shape[1], step, title_case)
        table._fill(vectors)
        return table

    def stored_as(self, step: float | None) -> WordTable:
        """A copy in 8 bits or, without `step`, in floats."""
        table = WordTable(self.words, self.matrix.shape[1], step, self.title_case)
        table._fill(self.matrix.detach().cpu().numpy() * (self.step or 1))
        return table

    def _fill(self, vectors: np.ndarray) -> None:
        stored = np.rint(vectors / self.step).clip(-127, 127) if self.step else vectors
        self.matrix.numpy()[: len(vectors)] = stored

    def forward(self, words: list[str]) -> Tensor:
        """`[words, width]`."""
        indices = torch.from_numpy(self.vocabulary.rows_of(words)).to(self.matrix.device)
        vectors = nn.functional.embedding(indices, self.matrix)
        return vectors.float() * self.step if self.step else vectors


class WordEmbeddings(TokenEmbeddings):
    """Vectors from the bundled `"words-small"`, `"glove"` or another gensim-data name, a file or
    gensim's `KeyedVectors`.

    A word is looked up as written, then lower-cased, then with its digits as `#` and as `0`.
    One that is still missing gets zeros. `lower_capitalized` first makes `Oslo` into `oslo`, but
    leaves `USA` as it is. With `restore_case`, a sentence that is all in one letter case is looked
    up in each word's usual spelling.
    """

    def __init__(
        self,
        embeddings: Any,
        fine_tune: bool = False,
        lower_capitalized: bool = False,
        restore_case: bool = False,
        **flair_options: Any,
    ) -> None:
        super().__init__()
        accept_options(
            flair_options,
            "force_cpu name",
            field="For the labels of a layer, use OneHotEmbeddings(field=...)",
            stable="Leave it out: the tagger's reprojection learns the vectors' scale",
        )
        self.restore_case = restore_case
        self.lower_capitalized = lower_capitalized
        if isinstance(embeddings, str | Path) and (
            str(embeddings).removeprefix(BUNDLED) in bundled_files() or is_ours(Path(embeddings))
        ):
            embeddings = load_as(WordTable, embeddings)
        elif not isinstance(embeddings, WordTable):
            embeddings = WordTable.of(*read_vectors(embeddings))
        if fine_tune and embeddings.step:
            embeddings = embeddings.stored_as(None)
        self.table = embeddings
        self.table.requires_grad_(fine_tune)
        self.embedding_length = self.table.matrix.shape[1]

    def store_in_8_bits(self) -> None:
        """Freeze the vectors, in a quarter of the room."""
        step = float(self.table.matrix.detach().abs().max()) * (self.table.step or 1) / 127
        self.table = self.table.stored_as(step).to(self.table.device)

    def settings(self) -> dict[str, Any]:
        return {
            "embeddings": self.table,
            "fine_tune": self.table.matrix.requires_grad,
            "lower_capitalized": self.lower_capitalized,
            "restore_case": self.restore_case,
        }

    def forward(self, batch: Batch) -> Tensor:
        cases = self.lower_capitalized, self.restore_case
        return self.table(self.table.vocabulary.spellings(batch, *cases))
