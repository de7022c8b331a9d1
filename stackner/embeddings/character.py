"""Character features that are learnt with the task (Lample et al. 2016)."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from stackner.data import Dictionary
from stackner.data.batch import Batch
from stackner.embeddings.base import TokenEmbeddings
from stackner.nn.leaves import lstm_weights
from stackner.nn.recurrent import run_recurrent
from stackner.text.alphabet import Alphabet

# From a direction (0 or 1), characters, their count per word and places, to the states there.
Reader = Callable[[int, np.ndarray, np.ndarray, np.ndarray], Tensor]


class CharacterEmbeddings(TokenEmbeddings):
    """A word is the last states of two LSTMs that read its characters from either end."""

    def __init__(
        self,
        path_to_char_dict: Dictionary | None = None,
        char_embedding_dim: int = 25,
        hidden_size_char: int = 25,
    ) -> None:
        super().__init__()
        dictionary = path_to_char_dict or Dictionary.load("chars")
        self.arguments["path_to_char_dict"] = dictionary
        self.alphabet = Alphabet(dictionary)
        self.table = nn.Embedding(len(dictionary), char_embedding_dim)
        self.directions = nn.ModuleList(
            nn.LSTM(char_embedding_dim, hidden_size_char) for _ in range(2)
        )
        self.embedding_length = 2 * hidden_size_char

    def forward(self, batch: Batch) -> Tensor:
        def read(side: int, characters: np.ndarray, lengths: np.ndarray, at: np.ndarray) -> Tensor:
            states = run_recurrent(self._lstms[side], self.table.weight, lengths, False, characters)
            return states[at]

        return self._embed(batch, read)

    def tuned(self, precision: str) -> Callable[[Batch], Tensor]:
        from stackner.runtime.lstm import TunedCharacterModel

        # Too small to gain from a lower precision.
        table = self.table.weight.detach().numpy()
        models = [
            TunedCharacterModel(table, lstm_weights(lstm), None, "float32") for lstm in self._lstms
        ]
        return lambda batch: self._embed(
            batch, lambda side, *text: torch.from_numpy(models[side](*text))
        )

    @property
    def _lstms(self) -> list[nn.LSTM]:
        return [lstm for lstm in self.directions if isinstance(lstm, nn.LSTM)]

    def _embed(self, batch: Batch, read: Reader) -> Tensor:
        distinct: dict[str, int] = {}
        rows = [distinct.setdefault(word or " ", len(distinct)) for word in self._words(batch)]
        states = []
        for side, texts in enumerate([list(distinct), self._backward_texts(list(distinct))]):
            lengths = np.array([len(text) for text in texts], np.int64)
            characters = self.alphabet.encode("".join(texts)).astype(np.int64)
            states.append(read(side, characters, lengths, lengths.cumsum() - 1))
        return torch.cat(states, 1).index_select(0, torch.tensor(rows, device=states[0].device))

    def _words(self, batch: Batch) -> list[str]:
        return batch.words

    def _backward_texts(self, words: list[str]) -> list[str]:
        return [word[::-1] for word in words]


class ImportedCharacterEmbeddings(CharacterEmbeddings):
    """With the two quirks that the weights of a Flair model were trained under."""

    def _words(self, batch: Batch) -> list[str]:
        """A word that recurs in its sentence takes, but for the last time, another's vector."""
        read = []
        for words in batch.sentence_words:
            spellings = [self.alphabet.encode(word).tobytes() for word in words]
            last = {spelling: index for index, spelling in enumerate(spellings)}
            by_length = sorted(words, key=len, reverse=True)
            read += [
                (words if last[key] == at else by_length)[at] for at, key in enumerate(spellings)
            ]
        return read

    def _backward_texts(self, words: list[str]) -> list[str]:
        return [word[-1] for word in words]
