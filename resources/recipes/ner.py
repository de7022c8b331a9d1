"""Train the bundled `ner` on CoNLL-03's training set. Run it again to resume.

usage: ner.py DATA_FOLDER WORK_FOLDER

It writes the three bundled files, in half precision, to WORK_FOLDER/bundle.
"""

import random
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from stackner import (
    CONLL_03,
    Corpus,
    FlairEmbeddings,
    LanguageModel,
    ModelTrainer,
    Sentence,
    SequenceTagger,
    StackedEmbeddings,
    WordEmbeddings,
)
from stackner.embeddings.word import WordTable

RECASED_SHARES = {str.lower: 0.15, str.upper: 0.05}


def round_to_half(model: torch.nn.Module) -> None:
    with torch.no_grad():
        for weight in model.parameters():
            weight.copy_(weight.half())


def recased(sentence: Sentence, change: Callable[[str], str]) -> Sentence:
    copy = Sentence([change(word) for word in sentence.words])
    copy.layers["ner"] = sentence.layers["ner"]
    return copy


def main(data: Path, work: Path) -> None:
    saved = np.load(work / "vectors.npz")
    # The vectors have unit variance; halved, they are nearer the language models' states.
    words, vectors = str(saved["words"]).split("\n"), saved["vectors"] / 2
    parts = [WordEmbeddings(WordTable.of(words, vectors, step=1 / 16, title_case=True))]
    for name in ("news-forward-small", "news-backward-small"):
        language_model = LanguageModel.load(work / name)
        round_to_half(language_model)
        language_model.save(work / "bundle" / f"{name}.safetensors")
        parts.append(FlairEmbeddings(language_model))

    conll, rng = CONLL_03(data / "conll03"), random.Random(0)
    copies = [
        recased(sentence, change)
        for change, share in RECASED_SHARES.items()
        for sentence in conll.train
        if rng.random() < share
    ]
    corpus = Corpus(conll.train + copies, conll.dev, test=[])
    torch.manual_seed(0)
    tagger = SequenceTagger(
        StackedEmbeddings(parts),
        corpus.make_label_dictionary("ner"),
        "ner",
        hidden_size=128,
        reproject_embeddings=192,
        dropout=0.1,
        locked_dropout=0.15,
        word_dropout=0.02,
    )
    ModelTrainer(tagger, corpus).train(
        work / "ner", learning_rate=0.0015, max_epochs=30, resume=True
    )
    round_to_half(tagger)
    print("Dev F1 of the bundled weights:", tagger.check_int8(conll.dev))
    tagger.save(work / "bundle" / "ner.safetensors")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
