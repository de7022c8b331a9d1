"""Contextual string embeddings (Akbik, Blythe and Vollgraf 2018)."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from stackner.data.batch import Batch
from stackner.embeddings.base import TokenEmbeddings
from stackner.files import PathLike
from stackner.nn.language_model import LanguageModel
from stackner.nn.leaves import affine, lstm_weights
from stackner.nn.recurrent import run_recurrent


class FlairEmbeddings(TokenEmbeddings):
    """A word is a character model's state once it has read the word and the space beyond it.

    The model reads the sentence's tokens joined by single spaces: from the left if it is a
    forward model, from the right if it is a backward one. `with_whitespace=False` takes the state
    one character sooner.
    """

    suits_int8 = True

    def __init__(
        self, model: PathLike | LanguageModel, fine_tune: bool = False, with_whitespace: bool = True
    ) -> None:
        super().__init__()
        self.with_whitespace = with_whitespace
        lm = model if isinstance(model, LanguageModel) else LanguageModel.load(model)
        if lm is model and any(weight.requires_grad != fine_tune for weight in lm.rnn.parameters()):
            lm = copy.deepcopy(lm)  # freezing must not reach the caller's model
        self.lm = self.arguments["model"] = lm.requires_grad_(fine_tune)
        self.embedding_length = lm.output_size
        self.train()

    def forward(self, batch: Batch) -> Tensor:
        characters, lengths, word_ends = self._read(batch)
        lm = self.lm
        states = run_recurrent(lm.rnn, lm.encoder.weight, lengths, entries=characters)
        states = states.index_select(0, torch.from_numpy(word_ends).to(lm.device))
        return states if lm.proj is None else lm.proj(states)

    def tuned(self, precision: str) -> Callable[[Batch], Tensor]:
        from stackner.runtime.lstm import TunedCharacterModel

        table, proj = self.lm.encoder.weight.detach().numpy(), self.lm.proj
        model = TunedCharacterModel(
            table, lstm_weights(self.lm.rnn), affine(proj) if proj else None, precision
        )
        return lambda batch: torch.from_numpy(model(*self._read(batch)))

    def _read(self, batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The characters in reading order, their count per sentence, and where tokens end."""
        start, direction = self.lm.document_delimiter, 1 if self.lm.is_forward_lm else -1
        texts = [f"{start}{' '.join(words)[::direction]} " for words in batch.sentence_words]
        lengths = np.array([len(text) for text in texts], np.int64)
        sizes = np.fromiter(map(len, batch.words), np.int64) + 1
        sentence_of = np.repeat(np.arange(len(texts)), batch.lengths)
        # Where each word's space would be, were every sentence read forward.
        word_ends = sizes.cumsum() - 1 + len(start) * (sentence_of + 1)
        if direction == -1:
            stops = lengths.cumsum()
            word_ends = (2 * stops - lengths)[sentence_of] + len(start) + sizes - 2 - word_ends
        word_ends -= not self.with_whitespace
        return self.lm.alphabet.encode("".join(texts)).astype(np.int64), lengths, word_ends
