"""Train the bundled `upos` on the English Web Treebank's training set. Run again to resume.

usage: upos.py DATA_FOLDER WORK_FOLDER
"""

import sys
from pathlib import Path

import torch
from bundling import bundle, round_to_half

from stackner import (
    Augmentation,
    Corpus,
    ModelTrainer,
    OneHotEmbeddings,
    SequenceTagger,
    StackedEmbeddings,
    bundled_embeddings,
    read_sentences,
)
from stackner.storage.bundled import LANGUAGE_MODELS, WORDS


def main(data: Path, work: Path) -> None:
    train, dev = (read_sentences(data / f"ud-ewt/en_ewt-ud-{n}.conllu") for n in ("train", "dev"))
    corpus = Corpus(train, dev, test=[])
    torch.manual_seed(0)
    frequent_words = OneHotEmbeddings.from_corpus(corpus, min_freq=4, embedding_length=48)
    tagger = SequenceTagger(
        StackedEmbeddings([bundled_embeddings(), frequent_words]),
        corpus.make_label_dictionary("upos"),
        "upos",
        hidden_size=192,
        reproject_embeddings=320,
        dropout=0.1,
        word_dropout=0.02,
        locked_dropout=0.2,
    )
    augmentation = Augmentation(lower_case=0.1, upper_case=0.03, title_case=0.02)
    ModelTrainer(tagger, corpus).train(
        work / "upos", 0.003, max_epochs=16, anneal=True, augment=augmentation, resume=True
    )
    round_to_half(tagger)
    print("Dev accuracy:", tagger.check_int8(dev))
    words, *characters = tagger.embeddings.parts()[:3]
    parts = [words.table, *(part.lm for part in characters)]
    bundle("upos", tagger, dict(zip([WORDS, *LANGUAGE_MODELS], parts, strict=True)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
