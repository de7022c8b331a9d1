"""Contextual string embeddings (Akbik, Blythe and Vollgraf 2018)."""

import copy
from typing import Any

import torch
from torch import Tensor

from stackner.data.batch import Batch
from stackner.embeddings.base import TokenEmbeddings
from stackner.files import PathLike
from stackner.flair_gaps import accept_options
from stackner.nn.language_model import LanguageModel
from stackner.nn.recurrent import run_recurrent
from stackner.runtime.characters import read_sentences


class FlairEmbeddings(TokenEmbeddings):
    """A word is a character model's state once it has read the word and the space beyond it.

    The model reads the sentence's tokens joined by single spaces: from the left if it is a
    forward model, from the right if it is a backward one. `with_whitespace=False` takes the state
    one character sooner.
    """

    suits_int8 = True

    def __init__(
        self,
        model: PathLike | LanguageModel,
        fine_tune: bool = False,
        with_whitespace: bool = True,
        **flair_options: Any,
    ) -> None:
        super().__init__()
        accept_options(flair_options, "chars_per_chunk has_decoder name")
        self.with_whitespace = with_whitespace
        lm = model if isinstance(model, LanguageModel) else LanguageModel.load(model)
        if lm is model and any(weight.requires_grad != fine_tune for weight in lm.rnn.parameters()):
            lm = copy.deepcopy(lm)  # freezing must not reach the caller's model
        self.lm = lm.requires_grad_(fine_tune)
        self.embedding_length = lm.output_size
        self.train()

    def settings(self) -> dict[str, Any]:
        fine_tune = self.lm.encoder.weight.requires_grad
        return {"model": self.lm, "fine_tune": fine_tune, "with_whitespace": self.with_whitespace}

    def forward(self, batch: Batch) -> Tensor:
        lm = self.lm
        characters, lengths, word_ends = read_sentences(
            batch, lm.alphabet, lm.document_delimiter, lm.is_forward_lm, self.with_whitespace
        )
        states = run_recurrent(lm.rnn, lm.encoder.weight, lengths, entries=characters)
        states = states.index_select(0, torch.from_numpy(word_ends).to(lm.device))
        return states if lm.proj is None else lm.proj(states)
