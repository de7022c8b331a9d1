"""Teach `ner` a new type from data that marks none of its old ones. Score both, and a new model.

Finished runs are not repeated.

usage: new_types.py DATA_FOLDER dev|test
"""

import random
import sys
import tempfile
from pathlib import Path

from experiments import Results, read_split

from stackner import Sentence, SequenceTagger, write_sentences
from stackner.cli import main as stackner

# The corpus of each type. The last two compete with `ner`'s own MISC and ORG.
TYPES = {
    "Disease": "ncbi",
    "astronomicalobject": "science",
    "book": "literature",
    "product": "wnut17",
}
SENTENCES = 300


def marking(sentences: list[Sentence], kind: str) -> list[Sentence]:
    """Copies in which only the spans of that type are marked."""
    copies = [Sentence(sentence.words) for sentence in sentences]
    for copy, sentence in zip(copies, sentences, strict=True):
        copy.layers["ner"] = {}
        for span in sentence.get_spans("ner"):
            if span.tag == kind:
                copy[span.first : span.stop].set_label("ner", kind)
    return copies


def examples_of(data: Path, kind: str) -> list[Sentence]:
    """At least a third of them have the type, if the corpus has so many."""
    sentences = marking(read_split(data, TYPES[kind], "train"), kind)
    random.Random(0).shuffle(sentences)
    marked = [each for each in sentences if each.layers["ner"]][: SENTENCES // 3]
    return list({id(each): each for each in marked + sentences}.values())[:SENTENCES]


def score(tagger: SequenceTagger, sentences: list[Sentence]) -> float:
    return 100 * tagger.evaluate(sentences, "ner").marked_score


def measure(data: Path, split: str, kind: str) -> str:
    old, new = (
        read_split(data, "conll03", split),
        marking(read_split(data, TYPES[kind], split), kind),
    )
    with tempfile.TemporaryDirectory() as folder:
        write_sentences(examples_of(data, kind), file := f"{folder}/train.conll")
        for name, start in [("fresh", []), ("extended", ["-m", "ner"])]:
            # The folds only score the run, so two save time and give the default's model.
            stackner(["train", "--train", file, "-o", f"{folder}/{name}", "--folds", "2", *start])
        fresh, extended = (
            SequenceTagger.load(f"{folder}/{name}") for name in ("fresh", "extended")
        )
    return (
        f"old types {score(SequenceTagger.load('ner'), old):.1f} to {score(extended, old):.1f}, "
        f"new type {score(extended, new):.1f}, in a new model {score(fresh, new):.1f}"
    )


if __name__ == "__main__":
    data, split, results = Path(sys.argv[1]), sys.argv[2], Results("new-types")
    found = {kind: results.once(f"{kind}, {split}", measure, data, split, kind) for kind in TYPES}
    print(*(f"{kind}: {scores}" for kind, (scores, _) in found.items()), sep="\n")
