"""The small taggers, as plain torch networks that train on whole arrays of text."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from arrays import DEVICE, Text, joined, on_device, spelt_out
from chains import agreement, best_paths, crf_objective, penalties
from fitting import SCALE, fit, optimizers_for
from torch import Tensor, nn
from vocabulary import Vocabulary

from stackner import Dictionary
from stackner.data.tagset import TagSet

ALPHABET = Dictionary.load("chars")
WORD_WIDTH, CHARACTER_WIDTH, CHARACTER_UNITS = 128, 32, 96
REPROJECTED, UNITS, LAYERS = 256, 192, 2

_NEWLINE, _SPACE = map(ALPHABET.get_idx_for_item, "\n ")
_TOKENS_A_STEP, _MOST_SENTENCES = 32_768 if SCALE >= 1 else 512, 4096
# The share of sentences that are read as they are, in lower, in upper and in title case.
_CASES = [0.79, 0.11, 0.06, 0.04]
# Words beyond this row are rare, and are often hidden, to teach reading their context.
_COMMON_WORDS = 8000


class Sentences(NamedTuple):
    """A batch of sentences that have one length."""

    tokens: Tensor  # [sentences, length]: their places in the text
    rows: Tensor  # [sentences, length]: of the word table
    characters: Tensor  # [2, sentences, characters]: as read forward and backward
    word_ends: Tensor  # [2, sentences, length]: where a word's state is taken


class Batches:
    """A text on the device: its characters, a sentence a line, and its rows in the word table."""

    def __init__(self, text: Text, vocabulary: Vocabulary) -> None:
        self.text, self.unknown_row = text, len(vocabulary.words)
        sizes = np.array([len(word) + 1 for word in text.words])
        spelt = [ALPHABET.item2idx.get(each, 0) for each in " ".join([*text.words, ""])]
        spaced = spelt_out(np.array(spelt, np.uint8), sizes, text.tokens)
        self.characters = nn.functional.pad(spaced, (1, 0), value=_NEWLINE)
        spaces = np.concatenate([[0], sizes[text.tokens].cumsum()])
        self.characters[on_device(spaces[text.edges])] = _NEWLINE
        self.spaces = on_device(spaces)  # [tokens + 1]: the character before each
        self.sizes = np.diff(spaces[text.edges])
        self.tokens, self.rows = on_device(text.tokens), on_device(vocabulary.rows(text.words))
        has = np.array([[w != w.lower(), w != w.upper()] for w in text.words])[text.tokens]
        self.has_one_case = np.logical_xor(*np.logical_or.reduceat(has, text.edges[:-1]).T)
        changes = (str, str.lower, str.upper)
        self.recased = on_device(
            [
                [ALPHABET.item2idx.get(change(each), at) for at, each in enumerate(ALPHABET)]
                for change in changes
            ]
        )
        self.labels = {task: on_device(paths) for task, paths in text.labels.items()}

    def __call__(self, chosen: np.ndarray, seed: int | None = None) -> Iterator[Sentences]:
        """With a seed, they are shuffled, and some change their letter case."""
        rng, lengths = np.random.default_rng(seed or 0), self.text.lengths
        chosen = rng.permutation(chosen)
        # Sentences of long words go together, or they would pad the others.
        keys = (2 * lengths + (self.sizes > 6.5 * lengths + 10))[chosen].astype(np.uint16)
        order = np.argsort(keys, kind="stable")
        groups = []
        for group in np.split(chosen[order], np.flatnonzero(np.diff(keys[order])) + 1):
            most = min(max(1, _TOKENS_A_STEP // lengths[group[0]]), _MOST_SENTENCES)
            groups += np.array_split(group, -(-len(group) // most))
        for index in rng.permutation(len(groups)):
            cases = rng.choice(4, len(groups[index]), p=_CASES) * (seed is not None)
            yield self._batch(groups[index], cases)

    def _batch(self, chosen: np.ndarray, cases: np.ndarray) -> Sentences:
        forms = np.where(cases == 3, 2, (cases > 0) | self.has_one_case[chosen])
        facts = torch.from_numpy(np.stack([self.text.edges[chosen], cases, forms]))
        firsts, cases, forms = facts.to(DEVICE, non_blocking=True)[:, :, None]
        edges = firsts + torch.arange(self.text.lengths[chosen[0]] + 1, device=DEVICE)
        spaces = self.spaces[edges]
        start, end = spaces[:, :1], spaces[:, -1:]
        steps = torch.arange(self.sizes[chosen].max() + 1, device=DEVICE)
        places = torch.stack([start + steps, end - steps]).clamp(0, len(self.characters) - 1)
        is_initial = self.characters[places - 1] <= _SPACE
        changes = torch.where(cases == 3, 2 * is_initial, cases)
        characters = self.recased[changes, self.characters[places].long()]
        return Sentences(
            edges[:, :-1],
            self.rows[forms, self.tokens[edges[:, :-1]]],
            characters.where(steps < end - start, _SPACE),
            torch.stack([spaces[:, 1:] - start, end - spaces[:, :-1]]),
        )


class CharacterModel(nn.Module):
    """With the names of `LanguageModel`'s weights."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.encoder = nn.Embedding(len(ALPHABET), CHARACTER_WIDTH)
        self.rnn = nn.LSTM(CHARACTER_WIDTH, units)
        self.decoder = nn.Linear(units, len(ALPHABET))

    def forward(self, characters: Tensor) -> Tensor:
        """`[sentences, characters]` to `[characters, sentences, units]`."""
        return self.rnn(self.encoder(characters.T))[0]

    def loss(self, states: Tensor, characters: Tensor) -> Tensor:
        scores = self.decoder(states[:-1]).flatten(0, 1)
        return nn.functional.cross_entropy(scores, characters.T[1:].flatten())


class Student(nn.Module):
    """Word vectors and two character LSTMs, under a BiLSTM with a CRF for each task."""

    def __init__(self, words: nn.Module, tasks: Mapping[str, TagSet]) -> None:
        super().__init__()
        self.words, self.tasks = words, tasks
        self.characters = nn.ModuleList(CharacterModel(CHARACTER_UNITS) for _ in range(2))
        self.reprojection = nn.Linear(WORD_WIDTH + 2 * CHARACTER_UNITS, REPROJECTED)
        self.rnn = nn.LSTM(REPROJECTED, UNITS, LAYERS, dropout=0.1, bidirectional=True)
        self.outputs, self.transitions = nn.ModuleDict(), nn.ParameterDict()
        for task, tags in tasks.items():
            self.outputs[task] = nn.Linear(2 * UNITS, len(tags.tags))
            self.transitions[task] = torch.zeros(len(tags.tags) + 1, len(tags.tags) + 1)
        self.penalties = {task: penalties(tags) for task, tags in tasks.items()}
        self.to(DEVICE)

    def forward(self, batch: Sentences) -> tuple[dict[str, Tensor], list[Tensor]]:
        """Each task's `[sentences, length, tags]` scores, and the character models' states."""
        states = [
            model(each) for model, each in zip(self.characters, batch.characters, strict=True)
        ]
        parts = [
            each.gather(0, ends.T[..., None].expand(-1, -1, CHARACTER_UNITS))
            for each, ends in zip(states, batch.word_ends, strict=True)
        ]
        joined = torch.cat([self.words(batch.rows.T), *parts], 2)
        hidden = self.rnn(self.reprojection(nn.functional.dropout(joined, 0.08, self.training)))[0]
        hidden = nn.functional.dropout(hidden.transpose(0, 1), 0.05, self.training)
        return {task: output(hidden) for task, output in self.outputs.items()}, states

    def moves(self, task: str) -> Tensor:
        return self.transitions[task] + self.penalties[task]

    @torch.no_grad()
    def score(self, batches: Batches) -> dict[str, float]:
        """For each task, how well it agrees with the text's labels."""
        text = batches.text
        paths = torch.zeros(len(self.tasks), len(text.tokens), dtype=torch.long, device=DEVICE)
        for batch in batches(np.arange(len(text.lengths))):
            for path, (task, scores) in zip(paths, self(batch)[0].items(), strict=True):
                path[batch.tokens] = best_paths(scores, self.moves(task))
        return {
            task: round(agreement(text, task, path, tags), 4)
            for path, (task, tags) in zip(paths.cpu().numpy(), self.tasks.items(), strict=True)
        }


def distil(
    student: Student,
    sources: Sequence[tuple[Text, float]],
    dev: Sequence[Text],
    vocabulary: Vocabulary,
    steps: int,
    file: Path,
    rate: float = 0.003,
    language_modelling: float = 0.0,
) -> None:
    """Each source has a weight: how many times its sentences are read in an epoch."""
    batches = Batches(joined([text for text, _ in sources]), vocabulary)
    held_out = [Batches(text, vocabulary) for text in dev]
    weights = np.concatenate([np.full(len(text.lengths), weight) for text, weight in sources])
    print(
        f"{file.stem}: {len(batches.text.tokens)} tokens, {weights @ batches.text.lengths} an epoch"
    )

    def losses(seed: int) -> Iterator[tuple[Tensor, Tensor]]:
        counts = (weights + np.random.default_rng(seed).random(len(weights))).astype(int)
        for batch in batches(np.repeat(np.arange(len(counts)), counts), seed):
            chances = torch.where(batch.rows < _COMMON_WORDS, 0.015, 0.1)
            rows = batch.rows.where(torch.rand_like(chances) > chances, batches.unknown_row)
            scores, states = student(batch._replace(rows=rows))
            terms = [
                crf_objective(each, student.moves(task), batches.labels[task][batch.tokens].long())
                for task, each in scores.items()
            ]
            objective = sum(term for term, _ in terms) / _TOKENS_A_STEP
            for side, model in enumerate(student.characters if language_modelling else ()):
                loss = model.loss(states[side][:, ::4], batch.characters[side, ::4])
                objective = objective + language_modelling * loss * rows.numel() / _TOKENS_A_STEP
            yield objective, terms[0][1] / rows.numel()

    optimizers = optimizers_for(student, rate)
    fit(student, optimizers, losses, steps, file, lambda: list(map(student.score, held_out)))
