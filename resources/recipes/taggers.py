"""Distil one tagger, starting from the base encoder, over the finished word vectors.

usage: taggers.py DATA_FOLDER WORK_FOLDER ner|ner-ontonotes|ner-fine|upos
"""

import sys
from pathlib import Path

import ner_text
import numpy as np
import torch
from arrays import Text
from base import STEP, fine_tags, load_vocabulary, open_sources
from fitting import SCALE
from names import list_items
from open_text import ONTONOTES, UPOS
from sources import EWT, gold, sentences
from students import Student, distil
from torch import Tensor, nn

_NER_WEIGHTS = {"news": 1, "social": 1.5, "lines": 0.7, "conll": 12}
_NER_WEIGHTS |= {"news-swapped": 0.8, "conll-swapped": 1.5}
_STEPS = {"ner": 14_000, "ner-ontonotes": 11_000, "ner-fine": 3000, "upos": 1500}
_LIST_ITEMS = round(200_000 * SCALE)


class FrozenVectors(nn.Module):
    def __init__(self, work: Path) -> None:
        super().__init__()
        table = nn.functional.pad(torch.from_numpy(np.load(work / "words.npy")), (0, 0, 0, 1))
        self.register_buffer("table", table * STEP, persistent=False)

    def forward(self, rows: Tensor) -> Tensor:
        return self.table[rows]


def main(data: Path, work: Path, name: str) -> None:
    if name == "ner":
        tasks, dev = {"ner": ner_text.NER}, ner_text.dev_sets(data)
        sources = [(Text.load(work / f"{part}-ner.npz"), w) for part, w in _NER_WEIGHTS.items()]
        sources.append((list_items(sources[0][0], "ner", _LIST_ITEMS, [0, 1, 2, 3]), 1))
    elif name == "ner-ontonotes":
        tasks, (sources, dev) = {"ontonotes": ONTONOTES}, open_sources(work, "ontonotes")
        sources.append((list_items(sources[0][0], "ontonotes", _LIST_ITEMS, list(range(12))), 0.7))
    elif name == "ner-fine":  # the other tasks keep its encoder general
        tasks = {"fine": fine_tags(work), "ontonotes": ONTONOTES, "upos": UPOS}
        sources, dev = open_sources(work, "all")
    else:
        tasks, (sources, _) = {"upos": UPOS}, open_sources(work, "all")
        sources[1] = sources[1][0], 10
        sources.append((gold(sentences(data, EWT), "upos", UPOS), 15))
        dev = [gold(sentences(data, EWT.replace("train", "dev")), "upos", UPOS)]
    dev[0].save(work / f"{name}-dev.npz")
    torch.manual_seed(0)
    student = Student(FrozenVectors(work), tasks)
    student.load_state_dict(torch.load(work / "base.pt", "cpu"), strict=False)
    vocabulary, file = load_vocabulary(work), work / f"{name}.pt"
    distil(
        student, sources, dev, vocabulary, _STEPS[name], file, 0.003, 0.05 * (name == "ner-fine")
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
