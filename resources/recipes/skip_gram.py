"""Train skip-gram vectors on the prepared text, as WORK_FOLDER/skip-gram.npz.

usage: skip_gram.py WORK_FOLDER
"""

import os
import re
import sys
from pathlib import Path

import numpy as np
from gensim.models import Word2Vec

WORDS = 180_000


def main(work: Path) -> None:
    # Digits become 0, a spelling that WordEmbeddings tries for every word it lacks.
    text = work / "sentences-zeroed.txt"
    text.write_bytes(re.sub(b"[1-9]", b"0", (work / "sentences.txt").read_bytes()))
    vectors = Word2Vec(
        corpus_file=str(text),
        vector_size=96,
        sg=1,
        window=3,
        min_count=3,
        sample=1e-4,
        epochs=4,
        workers=int(os.environ.get("OMP_NUM_THREADS", "2")),
    ).wv
    words = "\n".join(vectors.index_to_key[:WORDS])
    np.savez(work / "skip-gram.npz", words=words, vectors=vectors.vectors[:WORDS])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
