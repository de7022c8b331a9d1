"""Distil the bundled `ner` from its teacher, with CoNLL-03's training set. Run again to resume.

usage: ner.py DATA_FOLDER WORK_FOLDER
"""

import shutil
import sys
from pathlib import Path

import torch
from bundling import bundle, round_to_half
from narrowing import narrowed
from ner_text import FIRST_QUOTAS, SECOND_QUOTAS, doubtful_texts, remembered, train_scout, web_texts

from stackner import (
    CONLL_03,
    Augmentation,
    Corpus,
    FlairEmbeddings,
    ModelTrainer,
    SequenceTagger,
    StackedEmbeddings,
    WordEmbeddings,
    bundled_embeddings,
)
from stackner.nn.backend import has_int8
from stackner.storage.bundled import LANGUAGE_MODELS, WORDS

PRECISION = "int8" if has_int8() else "auto"
# Of each character model: this makes `ner` half as fast again, at almost no cost on dev.
UNITS = 160
SHARED_OPTIONS = {"mini_batch_size": 64, "resume": True}


def first_student(data: Path, work: Path, conll: Corpus, teacher: SequenceTagger) -> list[str]:
    """Train on frozen embeddings, which is quick, into `work/ner`. Returns the texts used."""
    texts = remembered(
        work / "ner-text-1.json",
        lambda: [
            *doubtful_texts(data, conll, train_scout(conll, work), FIRST_QUOTAS, set()),
            *web_texts(data),
        ],
    )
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
    augment = Augmentation(lower_case=0.12, upper_case=0.12, title_case=0.03, swap_names=0.2)
    ModelTrainer(tagger, conll).distill(
        work / "ner", teacher, texts, max_epochs=5, augment=augment, **SHARED_OPTIONS
    )
    return texts


def second_student(
    data: Path, work: Path, conll: Corpus, used: list[str]
) -> tuple[SequenceTagger, list[str]]:
    """The first, with language models that train too; and the texts, with more that it doubts."""
    first = SequenceTagger.load(work / "ner", precision=PRECISION)
    texts = used + remembered(
        work / "ner-text-2.json",
        lambda: doubtful_texts(data, conll, first, SECOND_QUOTAS, set(used)),
    )
    characters = [FlairEmbeddings(name, fine_tune=True) for name in LANGUAGE_MODELS]
    stack = StackedEmbeddings([WordEmbeddings(WORDS, restore_case=True), *characters])
    tagger = SequenceTagger(**first.arguments | {"embeddings": stack})
    tagger.load_state_dict(first.state_dict())
    return tagger, texts


def main(data: Path, work: Path) -> None:
    whole = CONLL_03(data / "conll03")
    conll = Corpus(whole.train, whole.dev, test=[])
    teacher = SequenceTagger.load(work / "teacher", precision=PRECISION)
    tagger, texts = second_student(data, work, conll, first_student(data, work, conll, teacher))

    def go_on(student: SequenceTagger, earlier: str, name: str, rate: float, epochs: int) -> None:
        shutil.copytree(work / earlier / "teacher", work / name / "teacher", dirs_exist_ok=True)
        ModelTrainer(student, conll).distill(
            work / name,
            teacher,
            texts,
            learning_rate=rate,
            max_epochs=epochs,
            augment=Augmentation(lower_case=0.1, upper_case=0.08, title_case=0.04, swap_names=0.2),
            **SHARED_OPTIONS,
        )

    go_on(tagger, "ner", "ner-tuned", 0.002, 3)
    tagger = narrowed(tagger, UNITS, conll.train[::8])
    go_on(tagger, "ner-tuned", "ner-narrow", 0.0012, 2)
    finish(tagger, conll)


def finish(tagger: SequenceTagger, conll: Corpus) -> None:
    words, *characters = tagger.embeddings.parts()
    for part in characters:
        # Those who go on training get frozen vectors, which are cached.
        part.requires_grad_(False).arguments["fine_tune"] = False
    round_to_half(tagger)
    print("Dev F1:", tagger.check_int8(conll.dev))
    scores = {}
    for tagger.document_memory in (0, 1, 2, 3, 4, 6):
        scores[tagger.document_memory] = tagger.evaluate(
            conll.dev, "ner", by_document=True
        ).main_score
    print("Dev F1 by document_memory:", scores)
    tagger.document_memory = max(scores, key=scores.__getitem__)
    bundle("ner", tagger, {WORDS: words.table})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
