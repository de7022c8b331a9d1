"""A character language model: an embedding, an LSTM and a decoder over the alphabet."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from stackner.data import Dictionary
from stackner.files import PathLike
from stackner.models.loading import load_as
from stackner.nn.dropout import Dropout
from stackner.nn.model import Model, checked_device, without_dropout
from stackner.nn.training_lstm import Paths, State, can_train_fast, run_lstm
from stackner.runtime.threads import calling_torch
from stackner.text.alphabet import Alphabet
from stackner.text.normalize import normalize

_STEPS_AT_ONCE = 256


class LanguageModel(Model):
    """Predicts the next character or, with `is_forward_lm=False`, the previous one."""

    def __init__(
        self,
        dictionary: Dictionary,
        is_forward_lm: bool,
        hidden_size: int,
        nlayers: int = 1,
        embedding_size: int = 100,
        nout: int | None = None,
        dropout: float = 0.1,
        document_delimiter: str = "\n",
        has_decoder: bool = True,
    ) -> None:
        super().__init__()
        self.dictionary = dictionary
        self.alphabet = Alphabet(dictionary)
        self.is_forward_lm = is_forward_lm
        self.document_delimiter = document_delimiter
        self.output_size = nout or hidden_size
        self.drop = Dropout(dropout)
        self.encoder = nn.Embedding(len(dictionary), embedding_size)
        self.rnn = nn.LSTM(embedding_size, hidden_size, nlayers, dropout=dropout * (nlayers > 1))
        self.proj = nn.Linear(hidden_size, nout) if nout else None
        self.decoder = nn.Linear(self.output_size, len(dictionary)) if has_decoder else None

    @classmethod
    def load(cls, source: PathLike, device: str | torch.device | None = None) -> LanguageModel:
        """Load a bundled or Flair model by name, a file, or a training folder."""
        return load_as(cls, source).to(checked_device(device))

    load_language_model = load

    def forward(self, characters: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """`[steps, lanes]` indices to `[steps, lanes, alphabet]` logits, and the last state."""
        if self.decoder is None:
            raise ValueError(
                "This language model was saved without its decoder, so it can only embed. "
                "Load its own file to train it, generate text or measure perplexity."
            )
        if can_train_fast(self.rnn):
            steps, lanes = characters.shape
            paths = Paths(np.arange(lanes), np.full(lanes, steps), lanes)
            entries = characters.flatten().numpy()
            outputs, last = run_lstm(self.rnn, self.encoder.weight, entries, paths, state)
            outputs = outputs.view(steps, lanes, -1)
        else:
            outputs, last = self.rnn(self.encoder(characters), state)
        if self.proj is not None:
            outputs = self.proj(outputs)
        return self.decoder(self.drop(outputs)), last

    def loss(self, window: np.ndarray, state: State | None) -> tuple[Tensor, State]:
        """The mean loss on rows 1 onward of `[steps + 1, lanes]`, each given those before it."""
        characters = torch.from_numpy(window.astype(np.int64)).to(self.device)
        logits, (hidden, cell) = self(characters[:-1], state)
        loss = nn.functional.cross_entropy(logits.flatten(0, 1).float(), characters[1:].flatten())
        return loss, (hidden.detach().float(), cell.detach().float())

    def mean_loss(self, lanes: np.ndarray) -> float:
        """The loss per character, without dropout, over `[length, lanes]` of any length."""
        total, state, model = 0.0, None, without_dropout(self)
        with torch.no_grad():
            for start in range(0, len(lanes) - 1, _STEPS_AT_ONCE):
                window = lanes[start : start + _STEPS_AT_ONCE + 1]
                loss, state = model.loss(window, state)
                total += loss.item() * (len(window) - 1)
        return total / (len(lanes) - 1)

    def calculate_perplexity(self, text: str) -> float:
        """Perplexity per character of `text`, read as the start of a line."""
        if not normalize(text):
            raise ValueError("Perplexity needs at least one character of text.")
        return math.exp(self.mean_loss(self._as_read(text)[:, None]))

    def generate_text(
        self,
        prefix: str = "\n",
        number_of_characters: int = 1000,
        temperature: float = 1.0,
        break_on_suffix: str | None = None,
    ) -> tuple[str, float]:
        """Sample text that follows `prefix` or, for a backward model, leads up to it.

        Returns the whole text and the mean log probability of the sampled characters.
        """
        if temperature <= 0:
            raise ValueError(f"temperature must be above 0, not {temperature}.")
        direction = 1 if self.is_forward_lm else -1
        inputs = torch.from_numpy(self._as_read(prefix).astype(np.int64)).to(self.device)
        sampled, total, state, model = "", 0.0, None, without_dropout(self)
        with calling_torch():
            while len(sampled) < number_of_characters:
                logits, state = model(inputs[:, None], state)
                scores = logits[-1, 0].log_softmax(0)
                if self.dictionary.add_unk:
                    scores[0] = -math.inf
                inputs = torch.multinomial((scores / temperature).softmax(0), 1)
                sampled += self.dictionary.get_item_for_index(int(inputs))
                total += float(scores[inputs])
                if break_on_suffix and sampled.endswith(break_on_suffix[::direction]):
                    break
        return (prefix[::direction] + sampled)[::direction], total / max(1, len(sampled))

    def sample_lines(self, count: int, longest: int, generator: torch.Generator) -> list[str]:
        """Invent lines of at most `longest` characters, all at once."""
        start = self.dictionary.get_idx_for_item(self.document_delimiter[-1:])
        steps, state = [torch.full((1, count), start, device=self.device)], None
        with calling_torch():
            for _ in range(longest):
                logits, state = without_dropout(self)(steps[-1], state)
                logits[..., : self.dictionary.add_unk] = -math.inf
                draws = torch.rand(count, 1, device=self.device, generator=generator)
                chosen = torch.searchsorted(logits[0].softmax(1).cumsum(1), draws)
                steps.append(chosen.clamp(max=len(self.dictionary) - 1).T)
        lanes = torch.cat(steps[1:]).T.tolist()
        texts = ["".join(map(self.dictionary.get_item_for_index, lane)) for lane in lanes]
        direction = 1 if self.is_forward_lm else -1
        return [text.split(self.document_delimiter)[0][::direction] for text in texts]

    def _as_read(self, text: str) -> np.ndarray:
        direction = 1 if self.is_forward_lm else -1
        return self.alphabet.encode(self.document_delimiter + normalize(text)[::direction])
