"""Character features that are learnt with the task (Lample et al. 2016)."""

from typing import Any

import torch
from torch import Tensor, nn

from stackner.data import Dictionary
from stackner.data.batch import Batch
from stackner.embeddings.base import TokenEmbeddings
from stackner.nn.recurrent import run_recurrent
from stackner.runtime.characters import read_words
from stackner.text.alphabet import Alphabet


class CharacterEmbeddings(TokenEmbeddings):
    """A word is the last states of two LSTMs that read its characters from either end."""

    def __init__(
        self,
        path_to_char_dict: Dictionary | None = None,
        char_embedding_dim: int = 25,
        hidden_size_char: int = 25,
    ) -> None:
        super().__init__()
        self.dictionary = dictionary = path_to_char_dict or Dictionary.load("chars")
        self.alphabet = Alphabet(dictionary)
        self.table = nn.Embedding(len(dictionary), char_embedding_dim)
        self.directions = nn.ModuleList(
            nn.LSTM(char_embedding_dim, hidden_size_char) for _ in range(2)
        )
        self.embedding_length = 2 * hidden_size_char

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"path_to_char_dict": self.dictionary}

    def forward(self, batch: Batch) -> Tensor:
        as_flair = isinstance(self, ImportedCharacterEmbeddings)
        readings, rows = read_words(batch, self.alphabet, as_flair)
        lstms: list[Any] = list(self.directions)
        states = [
            run_recurrent(lstm, self.table.weight, lengths, entries=characters)[kept]
            for lstm, (characters, lengths, kept) in zip(lstms, readings, strict=True)
        ]
        return torch.cat(states, 1).index_select(0, torch.tensor(rows, device=states[0].device))


class ImportedCharacterEmbeddings(CharacterEmbeddings):
    """With the two quirks that the weights of a Flair model were trained under."""
