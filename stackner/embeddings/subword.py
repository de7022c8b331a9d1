"""Vectors for every word, in any language, from a hub encoder's table of word pieces."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stackner.data.batch import Batch
from stackner.embeddings.base import TokenEmbeddings
from stackner.files import PathLike
from stackner.nn.component import Component
from stackner.runtime.word_pieces import PieceMatcher, checked_length, word_vectors
from stackner.storage.downloads import hub_folder
from stackner.storage.piece_files import read_pieces

# The table's width sets the size of the model's file, and more than this adds little.
_WIDEST_TABLE = 256
_SPREAD = 0.5  # the standard deviation of the table's values


class PieceTable(Component):
    """Word pieces and a row for each, then one of zeros, in 8-bit multiples of `step`."""

    def __init__(self, kind: str, pieces: list[str], width: int, step: float) -> None:
        super().__init__()
        self.pieces = pieces
        self.matcher = PieceMatcher(pieces, kind)
        self.step = step
        matrix = torch.zeros(len(pieces) + 1, width, dtype=torch.int8)
        self.matrix = nn.Parameter(matrix, requires_grad=False)

    @classmethod
    def of(cls, source: PathLike, most_width: int) -> PieceTable:
        """The encoder's input vectors, at unit length, along their principal components."""
        kind, pieces, vectors = read_pieces(hub_folder(source))
        vectors -= vectors.mean(0)
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-9)[:, None]
        components = np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, ::-1][:, :most_width]
        reduced = vectors @ components
        reduced *= _SPREAD / reduced.std()
        step = float(np.abs(reduced).max()) / 127
        table = cls(kind, pieces, reduced.shape[1], step)
        table.matrix.numpy()[:-1] = np.rint(reduced / step)
        return table


class SubwordEmbeddings(TokenEmbeddings):
    """Frozen vectors from the word-piece table of a hub id or folder. The encoder is never run.

    A word's pieces are pooled into the first 256 values, or fewer from a narrower encoder. Any
    more come from its first and its last piece, as many again by default, and at most twice that.
    """

    def __init__(
        self,
        hub_id: PathLike | PieceTable = "google-bert/bert-base-multilingual-cased",
        embedding_length: int | None = None,
    ) -> None:
        super().__init__()
        if embedding_length is not None and embedding_length < 1:
            raise ValueError(f"embedding_length must be at least 1, not {embedding_length}.")
        most_width = min(embedding_length or _WIDEST_TABLE, _WIDEST_TABLE)
        self.table = hub_id if isinstance(hub_id, PieceTable) else PieceTable.of(hub_id, most_width)
        width = self.table.matrix.shape[1]
        self.embedding_length = checked_length(embedding_length or 2 * width, width)

    def settings(self) -> dict[str, Any]:
        return {"hub_id": self.table, "embedding_length": self.embedding_length}

    def forward(self, batch: Batch) -> Tensor:
        table, matrix = self.table, self.table.matrix
        vectors = word_vectors(
            batch.words,
            table.matcher,
            lambda rows: matrix[torch.from_numpy(rows)].cpu().numpy(),
            table.step,
            self.embedding_length,
        )
        return torch.from_numpy(vectors).to(matrix.device)
