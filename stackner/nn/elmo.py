"""The two networks of ELMo (Peters et al. 2018): a character CNN and projected LSTMs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

# Bytes 0 to 255 are followed by these marks.
SENTENCE_START, SENTENCE_END, _WORD_START, _WORD_END, _PADDING = range(256, 261)
_WORDS_AT_ONCE = 256


class CharacterCNN(nn.Module):
    def __init__(self, options: dict[str, Any], output_size: int) -> None:
        super().__init__()
        size, channels = options["embedding"]["dim"], sum(count for _, count in options["filters"])
        self.longest = options["max_characters_per_token"]
        self.activation = {"relu": torch.relu, "tanh": torch.tanh}[options["activation"]]
        self.table = nn.Embedding(_PADDING + 1, size)
        self.widths = [width for width, _ in options["filters"]]
        self.filters = nn.ModuleList(nn.Linear(w * size, count) for w, count in options["filters"])
        self.highways = nn.ModuleList(
            nn.Linear(channels, 2 * channels) for _ in range(options["n_highway"])
        )
        self.projection = nn.Linear(channels, output_size)

    def forward(self, words: list[list[int]]) -> Tensor:
        """`[words, output_size]` from each word's bytes."""
        order = np.argsort([-len(word) for word in words])
        groups = np.split(order, range(_WORDS_AT_ONCE, len(words), _WORDS_AT_ONCE))
        return torch.cat([self._encode([words[i] for i in g]) for g in groups])[np.argsort(order)]

    def _encode(self, words: list[list[int]]) -> Tensor:
        # Windows of padding alone are all alike, so one of them is as good as the rest.
        length = min(self.longest, len(words[0]) + 2 + max(self.widths))
        framed = [[_WORD_START, *word[: self.longest - 2], _WORD_END] for word in words]
        padded = [word + [_PADDING] * (length - len(word)) for word in framed]
        characters = self.table(torch.tensor(padded, device=self.table.weight.device))
        peaks = [
            linear(characters.unfold(1, width, 1).flatten(2)).amax(1)
            for width, linear in zip(self.widths, self.filters, strict=True)
        ]
        rows = self.activation(torch.cat(peaks, 1))
        for highway in self.highways:
            changed, gate = highway(rows).chunk(2, 1)
            rows = torch.lerp(rows, changed.relu(), gate.sigmoid())
        return self.projection(rows)


class ProjectedLSTM(nn.Module):
    """Gates are in TensorFlow's order. Cells and outputs are clipped."""

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__()
        size, cells = options["projection_dim"], options["dim"]
        self.cell_clip, self.output_clip = options["cell_clip"], options["proj_clip"]
        self.cells = cells
        self.inward = nn.Linear(size, 4 * cells)
        self.recurrent = nn.Linear(size, 4 * cells, bias=False)
        self.projection = nn.Linear(cells, size, bias=False)

    def forward(self, rows: Tensor, lengths: np.ndarray, reverse: bool) -> Tensor:
        """`[tokens, size]` to the same, each sequence from the zero state."""
        order = np.argsort(-lengths)
        firsts = (lengths.cumsum() - (1 if reverse else lengths))[order]
        out, state = torch.empty_like(rows), rows.new_zeros(len(lengths), rows.shape[1])
        cell = rows.new_zeros(len(lengths), self.cells)
        for step in range(lengths.max()):
            at = firsts[: (lengths > step).sum()] + (-step if reverse else step)
            gates = self.inward(rows[at]) + self.recurrent(state[: len(at)])
            entry, candidate, forget, exit_ = gates.chunk(4, 1)
            cell = (forget + 1).sigmoid() * cell[: len(at)] + entry.sigmoid() * candidate.tanh()
            cell = cell.clamp(-self.cell_clip, self.cell_clip)
            state = self.projection(exit_.sigmoid() * cell.tanh())
            out[at] = state = state.clamp(-self.output_clip, self.output_clip).to(out.dtype)
        return out


class ELMo(nn.Module):
    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__()
        lstm = options["lstm"]
        self.has_skips = lstm["use_skip_connections"]
        self.cnn = CharacterCNN(options["char_cnn"], lstm["projection_dim"])
        self.lstms = nn.ModuleList(ProjectedLSTM(lstm) for _ in range(2 * lstm["n_layers"]))

    def forward(self, sentences: list[list[str]]) -> list[Tensor]:
        """`[tokens, 2 * size]` for the CNN and each LSTM layer; the forward half comes first."""
        distinct: dict[str, int] = {}
        indices = []
        for words in sentences:
            indices += [0, *(distinct.setdefault(word, len(distinct) + 2) for word in words), 1]
        spelt = [list(word.encode(errors="ignore")) for word in distinct]
        rows = self.cnn([[SENTENCE_START], [SENTENCE_END], *spelt])[indices].float()
        lengths = np.array([len(words) + 2 for words in sentences])
        layers = [[rows, rows]]
        for index, lstm in enumerate(self.lstms):
            depth, side = divmod(index, 2)
            if not side:
                layers.append([])
            below = layers[depth][side]
            states = lstm(below, lengths, reverse=side == 1)
            layers[-1].append(states + below if depth and self.has_skips else states)
        is_word = torch.tensor(indices, device=rows.device) > 1
        return [torch.cat(halves, 1)[is_word] for halves in layers]
