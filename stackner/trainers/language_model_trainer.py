"""Training a character language model by truncated backpropagation through time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from stackner.datasets.text import TextCorpus
from stackner.files import PathLike
from stackner.nn.language_model import LanguageModel
from stackner.nn.training_lstm import State
from stackner.trainers.checkpoints import checksum
from stackner.trainers.fit import Settings, Validation, fit
from stackner.trainers.flair_options import LoopOptions
from stackner.trainers.process_group import ProcessGroup
from stackner.trainers.run_folder import open_run

# A large text is checkpointed and validated about this often, however long an epoch is.
_CHARACTERS_PER_ROUND = 4_000_000
# Embedding a sentence starts from the zero state, so training has to meet that state too.
_STATE_RESET_SHARE = 0.1
_VALIDATION_LANES = 64
_SHORTEST_VALIDATION_LANE = 1000


class LanguageModelTrainer:
    """`optimizer` is the default of `train`'s. `test_mode`, from Flair, changes nothing."""

    def __init__(
        self,
        model: LanguageModel,
        corpus: TextCorpus,
        optimizer: type[Optimizer] | None = None,
        test_mode: bool = False,
    ) -> None:
        if corpus.forward != model.is_forward_lm:
            raise ValueError(
                f"The model and the corpus read in opposite directions. Make the TextCorpus with "
                f"forward={model.is_forward_lm}."
            )
        if corpus.dictionary != model.dictionary:
            raise ValueError("The corpus has another dictionary. Give it `model.dictionary`.")
        self.model = model
        self.corpus = corpus
        self.optimizer = optimizer

    def train(
        self,
        base_path: PathLike,
        sequence_length: int = 64,
        mini_batch_size: int = 64,
        learning_rate: float | None = None,
        max_epochs: int = 10,
        optimizer: type[Optimizer] | None = None,
        patience: int = 8,
        seed: int = 0,
        resume: bool = False,
        device: str | torch.device | None = None,
        mini_batch_chunk_size: int | None = None,
        **options: Any,
    ) -> dict[str, float | None]:
        """Train, leaving the best model in `base_path`. Returns the perplexities.

        `patience` counts validations with no gain; there is one each epoch or, in a large text,
        each four million characters. `options` are Flair's other arguments.
        """
        if "clip" in options:
            options["max_grad_norm"] = options.pop("clip")
        loop = LoopOptions.of(options)
        chunk = mini_batch_size if mini_batch_chunk_size is None else mini_batch_chunk_size
        if min(sequence_length, mini_batch_size, chunk, max_epochs, patience) < 1:
            raise ValueError("Lengths, sizes, max_epochs and patience must be at least 1.")
        if learning_rate is None:  # wider models need smaller steps
            learning_rate = min(0.01, 0.1 / math.sqrt(self.model.rnn.hidden_size))
        objective = _NextCharacter(self.model, self.corpus, sequence_length, mini_batch_size, chunk)
        rounds = max_epochs * objective.rounds_per_epoch
        optimizer = optimizer or self.optimizer
        settings = Settings(rounds, learning_rate, optimizer, patience, seed, options=loop)
        with (
            open_run(base_path, resume, ProcessGroup(self.model, device)) as run,
            _thawed(self.model),
        ):
            losses = [row["loss"] for row in fit(self.model, objective, settings, run).history]
            valid = math.exp(losses[-1] if loop.use_final_model_for_eval else min(losses))
            has_test = len(self.corpus.test) > 1
            test = math.exp(objective.loss_on(self.corpus.test)) if has_test else None
            self.model.facts.valid_perplexity = valid
            run.save(self.model)
            run.log(f"Perplexity: validation {valid:.3f}" + (f", test {test:.3f}" if test else ""))
        return {"valid_perplexity": valid, "test_perplexity": test}


@contextmanager
def _thawed(model: LanguageModel) -> Iterator[None]:
    """A model that was taken out of an embedding is frozen, and stays so for that embedding."""
    is_frozen = not any(weight.requires_grad for weight in model.rnn.parameters())
    if is_frozen:
        model.requires_grad_(True)
    try:
        yield
    finally:
        if is_frozen:
            model.requires_grad_(False)


def _lanes(text: np.ndarray, count: int) -> np.ndarray:
    """A `[length, count]` view that cuts the text into equal stretches, read side by side."""
    length = len(text) // count
    return text[: length * count].reshape(count, length).T


class _NextCharacter:
    max_gradient_norm = 0.25
    states: dict[int, State]  # by each chunk's first stretch

    def __init__(
        self, model: LanguageModel, corpus: TextCorpus, length: int, lanes: int, chunk: int
    ) -> None:
        self.model = model
        self.chunk = chunk
        self.guessing_loss = math.log(len(model.dictionary))
        self.training_checksum = len(corpus.train)  # reading it all could take minutes
        self.held_out_checksum = checksum([np.ascontiguousarray(corpus.valid)])
        self.valid = corpus.valid
        self.length = length
        self.lanes = _lanes(corpus.train, max(1, min(lanes, len(corpus.train) // (length + 1))))
        self.window_starts = range(0, len(self.lanes) - 1, length)
        wanted_rounds = math.ceil(len(corpus.train) / _CHARACTERS_PER_ROUND)
        self.rounds_per_epoch = min(wanted_rounds, len(self.window_starts))

    def batches(self, round_index: int, rng: np.random.Generator) -> range:
        self.rng, self.states = rng, {}
        part, total = round_index % self.rounds_per_epoch, len(self.window_starts)
        first, stop = (total * edge // self.rounds_per_epoch for edge in (part, part + 1))
        return self.window_starts[first:stop]

    def losses(self, batch: int, share: slice) -> Iterator[Tensor]:
        windows = self.lanes[batch : batch + self.length + 1, share]
        is_kept = (self.rng.random((self.lanes.shape[1], 1)) >= _STATE_RESET_SHARE)[share]
        for first in range(0, windows.shape[1], self.chunk):
            window = windows[:, first : first + self.chunk]
            loss, (hidden, cell) = self.model.loss(window, self.states.get(first))
            kept = torch.from_numpy(is_kept[first : first + self.chunk]).to(hidden.device)
            self.states[first] = (hidden * kept, cell * kept)
            yield loss * window.shape[1] / self.lanes.shape[1]

    def loss_on(self, text: np.ndarray) -> float:
        count = max(1, min(_VALIDATION_LANES, len(text) // _SHORTEST_VALIDATION_LANE))
        return self.model.mean_loss(_lanes(text, count))

    def validate(self) -> Validation:
        loss = self.loss_on(self.valid)
        return Validation(-loss, loss, f"validation perplexity {math.exp(loss):.3f}")

    def remark(self) -> None:
        return None
