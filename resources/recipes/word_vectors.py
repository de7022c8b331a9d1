"""Build `words-small`, the bundled word vectors.

usage: word_vectors.py WORK_FOLDER

Each word joins two views, each reduced by PCA: its skip-gram vector, and what
dslim/bert-base-NER makes of it on its own.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from bundling import bundle

from stackner import Sentence, TransformerWordEmbeddings
from stackner.data.batch import Batch
from stackner.embeddings.word import WordTable

WIDTH_OF_A_VIEW = 64
BERT_LAYERS = 9
# Stored values are multiples of this, up to 127 of them.
STEP = 1 / 16


def states_alone(words: list[str], embeddings: TransformerWordEmbeddings) -> np.ndarray:
    """`[words, width]`: the model's state for each word, read as a whole sentence."""
    embed = embeddings.tuned("int8")
    with torch.no_grad():
        batches = (words[start : start + 4000] for start in range(0, len(words), 4000))
        return np.vstack([embed(Batch([Sentence([word]) for word in batch])) for batch in batches])


def principal_components(vectors: np.ndarray, width: int) -> np.ndarray:
    """`[words, width]`, half whitened so that the small components survive 8-bit storage."""
    centred = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    centred -= centred.mean(0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    reduced = centred @ axes[:, -width:] / variances[-width:] ** 0.25
    return reduced / reduced.std() / 2  # about the size of a language model's states


def main(work: Path) -> None:
    skip_gram = np.load(work / "skip-gram.npz")
    words = str(skip_gram["words"]).split("\n")
    bert = TransformerWordEmbeddings(
        "dslim/bert-base-NER", subtoken_pooling="mean", fine_tune=False
    )
    del bert.encoder.network.encoder.layer[BERT_LAYERS:]
    views = [skip_gram["vectors"], states_alone(words, bert)]
    vectors = np.hstack([principal_components(view, WIDTH_OF_A_VIEW) for view in views])
    table = WordTable.of(words, vectors, STEP, title_case=True)
    bundle("words-small", table)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
