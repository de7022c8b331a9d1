"""Distil the bundled `ner` from its teacher, with CoNLL-03's training set. Run again to resume.

usage: ner.py DATA_FOLDER WORK_FOLDER
"""

import sys
from pathlib import Path

import torch
from bundling import bundle, round_to_half

from stackner import (
    CONLL_03,
    Augmentation,
    Corpus,
    ModelTrainer,
    SequenceTagger,
    bundled_embeddings,
)
from stackner.fast.backend import has_int8


def main(data: Path, work: Path) -> None:
    conll = CONLL_03(data / "conll03")
    torch.manual_seed(0)
    tagger = SequenceTagger(
        bundled_embeddings(),
        conll.make_label_dictionary("ner"),
        "ner",
        hidden_size=192,
        reproject_embeddings=320,
        word_dropout=0.02,
        locked_dropout=0.1,
    )
    teacher = SequenceTagger.load(work / "teacher", precision="int8" if has_int8() else "auto")
    with (work / "ner-text.txt").open(encoding="utf-8") as lines:
        ModelTrainer(tagger, Corpus(conll.train, conll.dev, test=[])).distill(
            work / "ner",
            teacher,
            (line.replace("\t", "\n\n") for line in lines),
            max_epochs=5,
            mini_batch_size=64,
            augment=Augmentation(lower_case=0.12, upper_case=0.12, title_case=0.03, swap_names=0.2),
            resume=True,
        )
    # Ending on gold data, much of it recased, mends text that is all in one case.
    ModelTrainer(tagger, Corpus(conll.train, conll.dev, test=[])).fine_tune(
        work / "ner-gold",
        learning_rate=0.0008,
        max_epochs=7,
        mini_batch_size=64,
        augment=Augmentation(lower_case=0.25, upper_case=0.45, title_case=0.03, swap_names=0.4),
        resume=True,
    )
    round_to_half(tagger)
    print("Dev F1:", tagger.check_int8(conll.dev))
    scores = {}
    for tagger.document_memory in (0, 1, 2, 3, 4, 6):
        scores[tagger.document_memory] = tagger.evaluate(
            conll.dev, "ner", by_document=True
        ).main_score
    print("Dev F1 by document_memory:", scores)
    tagger.document_memory = max(scores, key=scores.__getitem__)
    bundle("ner", tagger, uses_parts=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
