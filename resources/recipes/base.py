"""Train the word vectors, the encoder that every tagger starts from, and the language models.

usage: base.py WORK_FOLDER [words|language-models]
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from arrays import DEVICE, Text, joined, on_device
from chains import tagset
from fitting import SCALE, fit, optimizers_for
from open_text import ONTONOTES, PARTS, UPOS
from students import WORD_WIDTH, Batches, CharacterModel, Student, distil
from torch import Tensor, nn
from vocabulary import Vocabulary, principal_components

from stackner.data.tagset import TagSet

# Stored values are multiples of this, up to 127 of them.
STEP = 1 / 14
LANGUAGE_MODEL_UNITS = 256
# A rarer word's own vector would only memorise its few sentences.
_WORDS_THAT_LEARN = 55_000
_WEIGHTS = {"formal": 1, "informal": 3, "everyday": 0.7, "swapped": 1}


class LearntVectors(nn.Module):
    """Half of a vector is its word's features, by PCA. The other half is learnt from them, so
    that it also suits the words that training never meets.
    """

    def __init__(self, features: Tensor) -> None:
        super().__init__()
        half = WORD_WIDTH // 2
        self.features = nn.functional.pad(features, (0, 0, 0, 1))
        self.general = nn.functional.pad(principal_components(features, half), (0, 0, 0, 1))
        self.mapping = nn.Sequential(
            nn.Linear(features.shape[1], 1024), nn.GELU(), nn.Linear(1024, half)
        )
        self.own = nn.Embedding(_WORDS_THAT_LEARN + 1, half, padding_idx=-1)
        nn.init.zeros_(self.own.weight)

    def forward(self, rows: Tensor) -> Tensor:
        learnt = self.mapping(self.features[rows]) + self.own(rows.clamp(max=_WORDS_THAT_LEARN))
        learnt = nn.functional.layer_norm(learnt, learnt.shape[-1:])
        is_known = rows[..., None] < len(self.features) - 1
        return torch.cat([self.general[rows], learnt], -1) * (is_known / 2)


def fine_tags(work: Path) -> TagSet:
    return tagset(json.loads((work / "fine-types.json").read_text(encoding="utf-8")))


def load_vocabulary(work: Path) -> Vocabulary:
    return Vocabulary(json.loads(np.load(work / "word-features.npz")["words"].tobytes()))


def open_sources(work: Path, labels: str) -> tuple[list[tuple[Text, float]], list[Text]]:
    """The open text with its weights, and a little of it to measure agreement on."""
    texts = {part: Text.load(work / f"{part}-{labels}.npz") for part in PARTS}
    is_dev = texts["formal"].passages % 400 == 7
    dev, texts["formal"] = map(texts["formal"].select, (is_dev, ~is_dev))
    return [(text, _WEIGHTS[part]) for part, text in texts.items()], [dev]


def train_words(work: Path) -> None:
    """Write `base.pt`, the encoder, and `words.npy`, the vectors in steps."""
    features = on_device(np.load(work / "word-features.npz")["features"]) / 6
    tasks = {"fine": fine_tags(work), "ontonotes": ONTONOTES, "upos": UPOS}
    student = Student(LearntVectors(features), tasks)
    sources, dev = open_sources(work, "all")
    distil(student, sources, dev, load_vocabulary(work), 5000, work / "base.pt", 0.004, 0.05)
    with torch.no_grad():
        vectors = student.words(torch.arange(len(features), device=DEVICE))
    np.save(work / "words.npy", (vectors / STEP).round().clamp(-127, 127).char().cpu().numpy())


def train_language_models(work: Path) -> None:
    """Both directions at once, on runs of 256 characters that start with a sentence."""
    (formal, informal, *_), (dev,) = open_sources(work, "ontonotes")
    texts = [joined([formal[0], informal[0], informal[0]]), dev]
    train, held_out = (Batches(text, Vocabulary([])) for text in texts)
    models = nn.ModuleList(CharacterModel(LANGUAGE_MODEL_UNITS) for _ in range(2)).to(DEVICE)
    lanes, steps = 512 if SCALE >= 1 else 4, torch.arange(256, device=DEVICE)

    def loss(batches: Batches, recased_share: float) -> Tensor:
        starts = batches.spaces[on_device(np.random.choice(batches.text.edges, lanes))][:, None]
        cases = (torch.rand(lanes, 1, device=DEVICE) / recased_share + 1).long()
        total = 0
        for model, places in zip(models, (starts + steps, starts - steps), strict=True):
            characters = batches.characters[places % (len(batches.characters) - 1)].long()
            characters = batches.recased[cases.where(cases < 3, 0), characters]
            total = total + model.loss(model(characters), characters) / 2
        return total

    def losses(_: int) -> Iterator[tuple[Tensor, Tensor]]:
        while True:
            yield (each := loss(train, 0.03)), each

    def score() -> str:
        with torch.no_grad():
            mean = sum(loss(held_out, 1e-9) for _ in range(4)) / 4
        return f"perplexity {mean.exp():.3f}"

    fit(models, optimizers_for(models, 0.008), losses, 2000, work / "language-models.pt", score)


if __name__ == "__main__":
    torch.manual_seed(0)
    np.random.seed(0)
    {"words": train_words, "language-models": train_language_models}[sys.argv[2]](Path(sys.argv[1]))
