"""Teach `ner` a new type from data that marks none of its old ones, and score both.

usage: new_types.py DATA_FOLDER dev|test
"""

import sys
import tempfile
from pathlib import Path

from stackner import CONLL_03, Corpus, ModelTrainer, Sentence, SequenceTagger, read_sentences


def marking(sentences: list[Sentence], kind: str) -> list[Sentence]:
    """Copies in which only the spans or words of that type are marked."""
    copies = [Sentence(sentence.words) for sentence in sentences]
    for copy, sentence in zip(copies, sentences, strict=True):
        copy.layers["ner"] = {}
        for label in sentence.labels:
            if label.value == kind:
                copy[label.data_point.first : label.data_point.stop].set_label("ner", kind)
    return copies


def main(data: Path, split: str) -> None:
    old = getattr(CONLL_03(data / "conll03"), split)
    wnut = {"dev": "emerging.dev.conll", "test": "emerging.test.annotated"}[split]
    tasks = {
        "NUM": ("ud-ewt/en_ewt-ud-train.conllu", f"ud-ewt/en_ewt-ud-{split}.conllu", 500),
        "product": ("wnut17/wnut17train.conll", f"wnut17/{wnut}", None),
    }
    for kind, (*files, size) in tasks.items():
        train, held_out = (marking(read_sentences(data / file), kind) for file in files)
        tagger = SequenceTagger.load("ner")
        old_types, before = list(tagger.label_names), tagger.evaluate(old, "ner").main_score
        tagger.add_labels([kind])
        with tempfile.TemporaryDirectory() as folder:
            ModelTrainer(tagger, Corpus(train[:size], test=[])).fine_tune(folder)
        after = tagger.evaluate(old, "ner", exclude_labels=[kind]).main_score
        new = tagger.evaluate(held_out, "ner", exclude_labels=old_types).main_score
        print(f"{kind}: old types {100 * before:.1f} to {100 * after:.1f}, new {100 * new:.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
