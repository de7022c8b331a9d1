"""Build the word vectors of the bundled `ner`, as WORK_FOLDER/vectors.npz.

usage: word_vectors.py WORK_FOLDER

Each word joins two views: skip-gram vectors trained on the prepared text, and what
dslim/bert-base-NER makes of the word on its own, reduced by PCA. Finished steps are kept.
"""

import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby
from pathlib import Path

import numpy as np

WORDS = 120_000
SKIP_GRAM_WIDTH = 64
BERT_WIDTH = 64
BERT_LAYER = 9


def skip_gram(words: list[str], text: Path, out: Path) -> None:
    from gensim.models import Word2Vec

    model = Word2Vec(
        corpus_file=str(text),
        vector_size=SKIP_GRAM_WIDTH,
        sg=1,
        window=3,
        min_count=2,
        sample=1e-4,
        epochs=4,
        workers=1,
    )
    np.save(out, model.wv[words])


def bert_states(words: list[str], out: Path) -> None:
    import torch
    from transformers import AutoModel, AutoTokenizer

    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained("dslim/bert-base-NER")
    model = AutoModel.from_pretrained("dslim/bert-base-NER", num_hidden_layers=BERT_LAYER).eval()
    pieces = tokenizer(words, truncation=True, max_length=12)["input_ids"]
    states = np.zeros((len(words), model.config.hidden_size), np.float32)
    by_length = sorted(range(len(words)), key=lambda row: len(pieces[row]))
    for _, group in groupby(by_length, key=lambda row: len(pieces[row])):
        rows = list(group)
        for start in range(0, len(rows), 256):
            batch = rows[start : start + 256]
            with torch.inference_mode():
                hidden = model(torch.tensor([pieces[row] for row in batch])).last_hidden_state
            states[batch] = hidden[:, 1:-1].mean(1).numpy()
    np.save(out, states)


def principal_components(vectors: np.ndarray, width: int) -> np.ndarray:
    """`[words, width]`, half whitened so that the small components survive 8-bit storage."""
    vectors = np.nan_to_num(vectors)  # a character that BERT drops has no pieces to average
    centred = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)
    centred -= centred.mean(0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    reduced = centred @ axes[:, -width:] / variances[-width:] ** 0.25
    return reduced / reduced.std()


def main(work: Path) -> None:
    # Digits become 0, a spelling that WordEmbeddings tries for every word it lacks.
    text = work / "sentences-zeroed.txt"
    counts: Counter[str] = Counter()
    with (work / "sentences.txt").open(encoding="utf-8") as lines:
        with text.open("w", encoding="utf-8") as out:
            while chunk := re.sub("[1-9]", "0", "".join(lines.readlines(1 << 24))):
                out.write(chunk)
                counts.update(chunk.split())
    words = [word for word, _ in counts.most_common(WORDS)]
    skip_gram_file, bert_file = work / "skip-gram.npy", work / "bert.npy"
    with ProcessPoolExecutor() as pool:
        jobs = []
        if not skip_gram_file.exists():
            jobs.append(pool.submit(skip_gram, words, text, skip_gram_file))
        if not bert_file.exists():
            jobs.append(pool.submit(bert_states, words, bert_file))
        for job in jobs:
            job.result()
    views = [
        principal_components(np.load(skip_gram_file), SKIP_GRAM_WIDTH),
        principal_components(np.load(bert_file), BERT_WIDTH),
    ]
    np.savez(work / "vectors.npz", words="\n".join(words), vectors=np.hstack(views))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
