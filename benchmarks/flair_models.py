"""Have Flair save a tagger with the shape of its published English ones, and random weights.

usage: flair_models.py CONLL_FOLDER UNITS FILE

Speed does not depend on the weights' values, and both libraries then run this one file.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from flair.data import Dictionary
from flair.embeddings import FlairEmbeddings, StackedEmbeddings, WordEmbeddings
from flair.models import LanguageModel, SequenceTagger
from gensim.models import KeyedVectors


def dictionary_of(items: list[str], add_unk: bool = True) -> Dictionary:
    dictionary = Dictionary(add_unk)
    for item in items:
        dictionary.add_item(item)
    return dictionary


def main(conll: Path, units: int, out: Path) -> None:
    torch.manual_seed(0)
    lines = (conll / "eng.train").read_text(encoding="utf-8").splitlines()
    words = sorted({line.split()[0].lower() for line in lines if line.strip()})
    vectors = KeyedVectors(100)
    vectors.add_vectors(words, np.random.default_rng(0).normal(0, 0.4, (len(words), 100)))
    with tempfile.TemporaryDirectory() as folder:
        vectors.save(f"{folder}/words.gensim")
        parts = [WordEmbeddings(f"{folder}/words.gensim")]
    characters = dictionary_of(["\n", *map(chr, range(32, 256))])
    for is_forward in (True, False):
        parts.append(FlairEmbeddings(LanguageModel(characters, is_forward, units, 1)))
    types = dictionary_of(["PER", "LOC", "ORG", "MISC"], add_unk=False)
    types.span_labels = True
    tagger = SequenceTagger(StackedEmbeddings(parts), types, "ner", hidden_size=256)
    with torch.no_grad():  # like a trained model, it should mostly answer O
        tagger.linear.bias[0] += 3
    tagger.save(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
