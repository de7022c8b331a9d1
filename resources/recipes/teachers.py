"""Transformers that read passages and label their tokens."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from arrays import DEVICE, Text, on_device, spelt_out
from chains import FORBIDDEN, best_paths, penalties, perturbed
from fitting import adam, fit
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import RobertaModel

from stackner.data.tagset import TagSet

# Tags for gold data: a token with no label for a task, and one that is `O` or in a MISC span.
UNLABELLED, O_OR_MISC = 255, 254
_LONGEST, _PIECES_TO_TRAIN = 500, 4096
_PIECES_TO_LABEL = 65_536 if DEVICE.type == "cuda" else 1500


class Passages(NamedTuple):
    """A padded batch."""

    pieces: Tensor  # [passages, pieces]
    pooling: Tensor  # [passages, words, pieces]: each word is the mean of its pieces
    rows: Tensor  # [passages, words]: indices of tokens; padding has that after the last
    is_last: Tensor  # [passages, words]: at the end of a sentence, or beyond


class Reader:
    """A text in RoBERTa's pieces. Unless `keeps_spacing`, every word is read after a space."""

    def __init__(self, text: Text, work: Path, keeps_spacing: bool = False) -> None:
        tokenizer = Tokenizer.from_file(str(work / "roberta-large" / "tokenizer.json"))
        firsts = text.edges[:-1][text.opens]
        unspaced = text.glued & keeps_spacing
        unspaced[firsts] = keeps_spacing
        used, tokens = np.unique(2 * text.tokens + unspaced, return_inverse=True)
        spellings = [" " * (1 - key % 2) + text.words[key // 2] for key in used.tolist()]
        # The start of a long word, such as a URL, says enough.
        runs = [each.ids[:8] for each in tokenizer.encode_batch(spellings, False, False)]
        sizes = np.array(list(map(len, runs)))
        self.pieces = spelt_out(np.fromiter(chain(*runs), np.int64), sizes, tokens)
        ends = np.concatenate([[0], sizes[tokens].cumsum()])
        self.firsts, self.stops = firsts, np.append(firsts[1:], len(tokens))
        self.sizes = np.minimum(ends[self.stops] - ends[firsts], _LONGEST)
        self.edges, self.count = on_device(np.append(ends, ends[-1])), len(tokens)
        self.is_last = torch.zeros(len(tokens) + 1, dtype=torch.bool, device=DEVICE)
        self.is_last[on_device(np.append(text.edges[1:] - 1, len(tokens)))] = True

    def batches(self, budget: int, seed: int = 0) -> Iterator[Passages]:
        rng = np.random.default_rng(seed)
        order, groups = np.argsort(-self.sizes - rng.random(len(self.sizes))), []
        while len(order):
            count = max(1, budget // max(self.sizes[order[0]] + 2, 8))
            groups.append(order[:count])
            order = order[count:]
        for index in rng.permutation(len(groups)):
            yield self._batch(groups[index])

    def _batch(self, chosen: np.ndarray) -> Passages:
        bounds = np.stack([self.firsts[chosen], self.stops[chosen], self.sizes[chosen]])
        firsts, stops, sizes = on_device(bounds)[:, :, None]
        places = torch.arange(-1, bounds[2].max() + 1, device=DEVICE)
        at = self.edges[firsts] + places
        pieces = self.pieces[at.clamp(0, len(self.pieces) - 1)]
        # RoBERTa's marks: 0 opens, 2 closes and 1 pads.
        pieces = pieces.where(places < sizes, 1 + (places == sizes)).where(places >= 0, 0)
        rows = firsts + torch.arange((bounds[1] - bounds[0]).max(), device=DEVICE)
        rows = rows.where(rows < stops, self.count)
        starts, ends = self.edges[rows][..., None], self.edges[rows + 1][..., None]
        pooling = ((at[:, None] >= starts) & (at[:, None] < ends)) / (ends - starts).clamp(min=1)
        return Passages(pieces, pooling, rows, self.is_last[rows])


class Encoder(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.network = RobertaModel.from_pretrained(folder, add_pooling_layer=False).to(DEVICE)

    def forward(self, batch: Passages, layers: tuple[int, ...] = ()) -> Tensor:
        """`[passages, words, width]`: the last layer, or `layers` side by side."""
        is_mixed = DEVICE.type == "cuda" and self.training
        with torch.autocast(DEVICE.type, torch.bfloat16, is_mixed):
            found = self.network(batch.pieces, batch.pieces != 1, output_hidden_states=bool(layers))
            states = [found.hidden_states[layer] for layer in layers] or [found.last_hidden_state]
            return (batch.pooling.to(states[0].dtype) @ torch.cat(states, 2)).float()

    def freeze(self) -> Encoder:
        """For labelling, which is faster with no float32 between the layers."""
        self.network.to(torch.float16 if DEVICE.type == "cuda" else torch.float32)
        return self.eval()

    @torch.no_grad()
    def words_alone(self, words: list[str], work: Path, layers: tuple[int, ...]) -> Tensor:
        """`[words, width]`: those layers' states, each at unit length, for words out of context."""
        ones = np.ones(len(words), np.int32)
        text = Text(words, np.arange(len(words)), ones < 0, ones, ones > 0)
        width = self.network.config.hidden_size
        found = torch.zeros(len(words), len(layers), width, device=DEVICE)
        for batch in Reader(text, work).batches(_PIECES_TO_LABEL):
            found[batch.rows[:, 0]] = self(batch, layers).view(-1, *found.shape[1:])
        found -= found.mean(0)
        # A few of RoBERTa's units dwarf the rest.
        return nn.functional.normalize(found / found.std(0).clamp(min=1e-6), dim=2).flatten(1)


def fine_tune(
    teacher: nn.Module,
    reader: Reader,
    loss: Callable[[Passages], Tensor],
    epochs: float,
    file: Path,
) -> None:
    def losses(seed: int) -> Iterator[tuple[Tensor, Tensor]]:
        return ((each, each) for each in map(loss, reader.batches(_PIECES_TO_TRAIN, seed)))

    groups = [
        {"params": teacher.encoder.network.encoder.parameters()},
        {"params": teacher.heads.parameters(), "lr": 1e-3},
    ]
    teacher.encoder.network.embeddings.requires_grad_(False)
    steps = round(epochs * np.maximum(reader.sizes + 2, 8).sum() / _PIECES_TO_TRAIN)
    fit(teacher, [adam(groups, 3e-5)], losses, steps, file)
    teacher.encoder.freeze()


@torch.no_grad()
def add_labels(text: Text, reader: Reader, paths: Callable[[Passages], dict[str, Tensor]]) -> Text:
    """`paths` gives, for each task, `[2 * passages, words]` tags: the best, then sampled ones."""
    found: dict[str, Tensor] = {}
    started = time.monotonic()
    for batch in reader.batches(_PIECES_TO_LABEL):
        for task, tags in paths(batch).items():
            if task not in found:
                found[task] = torch.zeros(reader.count + 1, 2, dtype=torch.uint8, device=DEVICE)
            found[task][batch.rows] = torch.stack(tags.chunk(2), 2).byte()
    text.labels = text.labels | {task: tags[:-1].cpu().numpy() for task, tags in found.items()}
    print(f"{list(found)}: {reader.count} tokens, {time.monotonic() - started:.0f} s", flush=True)
    return text


def decoded(scores: Tensor, batch: Passages, table: Tensor) -> Tensor:
    """The best and a sampled well-formed path, in which no span crosses a sentence's end."""
    return best_paths(perturbed(scores + batch.is_last[..., None] * table[:-1, -1]), table)


class TaggingTeacher(nn.Module):
    """RoBERTa-large with a head for each task."""

    def __init__(self, work: Path, tasks: Mapping[str, TagSet]) -> None:
        super().__init__()
        self.work, self.tasks = work, tasks
        self.encoder = Encoder(work / "roberta-large")
        width = self.encoder.network.config.hidden_size
        heads = {task: nn.Linear(width, len(tags.tags)) for task, tags in tasks.items()}
        self.heads = nn.ModuleDict(heads).to(DEVICE)

    def train_on(self, gold: Text, epochs: float, file: Path) -> None:
        labels = {
            task: on_device(np.append(gold.labels[task][:, 0], UNLABELLED)) for task in self.tasks
        }
        meanings = {}  # [gold tags, tags]: 0 where the gold tag allows the tag
        for task, tags in self.tasks.items():
            allowed = np.eye(256, len(tags.tags), dtype=bool)
            allowed[UNLABELLED] = True
            allowed[O_OR_MISC] = [tag == "O" or tag.endswith("-MISC") for tag in tags.tags]
            meanings[task] = on_device(~allowed) * FORBIDDEN

        def loss(batch: Passages) -> Tensor:
            states = nn.functional.dropout(self.encoder(batch), 0.1)
            chances = (
                head(states).log_softmax(2) + meanings[task][labels[task][batch.rows]]
                for task, head in self.heads.items()
            )
            return -sum(each.logsumexp(2).sum() for each in chances) / _PIECES_TO_TRAIN

        fine_tune(self, Reader(gold, self.work), loss, epochs, file)

    def scores(self, batch: Passages) -> dict[str, Tensor]:
        """For each task, `[passages, words, tags]` log probabilities."""
        states = self.encoder(batch)
        return {task: head(states).log_softmax(2) for task, head in self.heads.items()}

    def label(self, text: Text, task: str) -> Text:
        table = penalties(self.tasks[task])
        return add_labels(
            text,
            Reader(text, self.work),
            lambda batch: {task: decoded(self.scores(batch)[task], batch, table)},
        )


class SpacyTeacher:
    """`en_core_web_trf`'s entity recognizer, stepping through a whole batch at once.

    Each move is scored from three tokens: the next, the open entity's first, and its last so far.
    """

    def __init__(self, work: Path, tags: TagSet) -> None:
        self.work, self.encoder = work, Encoder(work / "spacy-trf").freeze()
        with safe_open(work / "spacy-trf" / "recognizer.safetensors", "pt") as file:
            moves = json.loads(file.metadata()["moves"])
            weights = {name: file.get_tensor(name).to(DEVICE) for name in file.keys()}
        spelt = [{"U": "S", "L": "E"}.get(move[0], move[0]) + move[1:] for move in moves]
        order = [spelt.index(tag) for tag in tags.tags]
        self.narrowing = weights["linear.W"], weights["linear.b"]
        self.features = weights["precomputable_affine.W"][:, order]  # [3, tags, pieces, width]
        self.bias = weights["precomputable_affine.b"][order]
        self.absent = weights["precomputable_affine.pad"][0, 1:, order].sum(0)
        self.table = penalties(tags)

    def _paths(self, batch: Passages) -> Tensor:
        states = nn.functional.linear(self.encoder(batch), *self.narrowing).repeat(2, 1, 1)
        own, as_first, as_last = torch.einsum("bwi,ftpi->fwbtp", states, self.features)
        offsets = perturbed(batch.is_last[..., None] * self.table[:-1, -1]).transpose(0, 1)
        path = [torch.zeros(len(states), dtype=torch.long, device=DEVICE)]
        first, is_unfinished = as_first[0], self.table[:-1, -1] < 0
        for step in range(len(own)):
            is_open = is_unfinished[path[-1]][:, None, None]
            context = torch.where(is_open, first + as_last[step - 1], self.absent)
            scores = (own[step] + context + self.bias).amax(2)
            path.append((scores + offsets[step] + self.table[path[-1], :-1]).argmax(1))
            first = torch.where(is_open, first, as_first[step])
        return torch.stack(path[1:], 1)

    def label(self, text: Text, task: str) -> Text:
        reader = Reader(text, self.work, keeps_spacing=True)
        return add_labels(text, reader, lambda batch: {task: self._paths(batch)})
