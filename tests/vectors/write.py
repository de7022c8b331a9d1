"""Write this folder's files with gensim, which needs Python 3.13 or older."""

import json
from pathlib import Path

from gensim.models import FastText, KeyedVectors, Word2Vec, fasttext

TEXT = [["oslo", "malmö", "a", "東京", "🙂x", "<b>", "internationalisation"]]
SMALL = {"vector_size": 3, "min_count": 1, "workers": 1}

whole = Word2Vec(TEXT, **SMALL)
whole.save("word2vec.model", sep_limit=0)
whole.wv.save_word2vec_format("word2vec.bin", binary=True)
whole.wv.save("vectors.kv.gz")
whole.wv.save("apart.kv.bz2", separately=["vectors"])
found = {"word2vec.model": Word2Vec.load("word2vec.model").wv}
found["word2vec.bin"] = KeyedVectors.load_word2vec_format("word2vec.bin", binary=True)
found |= {name: KeyedVectors.load(name) for name in ("vectors.kv.gz", "apart.kv.bz2")}
for name, sizes in {"short-ngrams": (1, 2), "no-ngrams": (3, 0), "fasttext": (3, 6)}.items():
    model = FastText(TEXT, bucket=23, min_n=sizes[0], max_n=sizes[1], **SMALL)
    fasttext.save_facebook_model(model, f"{name}.bin")
    found[f"{name}.bin"] = fasttext.load_facebook_vectors(f"{name}.bin")
model.save("fasttext.model.gz", sep_limit=0)
model.wv.save("fasttext.kv")
found["fasttext.model.gz"] = FastText.load("fasttext.model.gz").wv
found["fasttext.kv"] = KeyedVectors.load("fasttext.kv")
expected = {name: {w: each[w].tolist() for w in each.index_to_key} for name, each in found.items()}
Path("expected.json").write_text(json.dumps(expected), encoding="utf-8")
