"""Time each encoder and embedding in one library. The same lines drive Flair and stackner.

usage: family_worker.py flair|stackner CONLL_FOLDER TAGGER_FILE SENTENCES

Each model is trained on that many sentences, and then tags twice as many.
"""

import contextlib
import json
import sys
import tempfile
import time
from importlib import import_module
from typing import Any

import torch

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
EPOCHS = 2


def main(library: str, conll: str, tagger_file: str, size: str) -> dict[str, float]:
    data, kinds, models, trainers = (
        import_module(f"{library}.{name}") for name in ("data", "embeddings", "models", "trainers")
    )
    with open(f"{conll}/eng.testa", encoding="utf-8") as file:
        blocks = [block.strip().split("\n") for block in file.read().split("\n\n")[1:-1:4]]
    characters = data.Dictionary()
    for character in ["\n", *map(chr, range(32, 256))]:
        characters.add_item(character)
    words = next(
        m for m in models.SequenceTagger.load(tagger_file).modules() if "Word" in type(m).__name__
    )

    def sentences(count: int) -> list[Any]:
        made = [data.Sentence([row.split()[0] for row in block]) for block in blocks[:count]]
        for sentence in made:
            sentence.add_label("class", str(len(sentence) % 2))
            sentence[0:1].add_label("ner", "NAME")
        return made

    def tagger(embeddings: Any, **options: Any) -> Any:
        return models.SequenceTagger(
            embeddings, corpus.make_label_dictionary("ner"), "ner", **options
        )

    def classifier(embeddings: Any) -> Any:
        labels = corpus.make_label_dictionary("class")
        return models.TextClassifier(embeddings, label_type="class", label_dictionary=labels)

    def pooled() -> Any:
        model = models.LanguageModel(characters, True, 512, 1)
        return kinds.PooledFlairEmbeddings(kinds.FlairEmbeddings(model))

    bare = {"use_rnn": False, "use_crf": False, "reproject_embeddings": False}
    builders = {
        "RNN encoder": lambda: tagger(words, rnn_type="RNN"),
        "GRU encoder": lambda: tagger(words, rnn_type="GRU"),
        "No encoder": lambda: tagger(words, use_rnn=False),
        "CharacterEmbeddings": lambda: tagger(kinds.CharacterEmbeddings(characters)),
        "PooledFlairEmbeddings": lambda: tagger(pooled()),
        "TransformerWordEmbeddings": lambda: tagger(
            kinds.TransformerWordEmbeddings(ENCODER), **bare
        ),
        "DocumentPoolEmbeddings": lambda: classifier(kinds.DocumentPoolEmbeddings([words])),
        "DocumentRNNEmbeddings": lambda: classifier(kinds.DocumentRNNEmbeddings([words])),
        "TransformerDocumentEmbeddings": lambda: classifier(
            kinds.TransformerDocumentEmbeddings(ENCODER)
        ),
    }
    result = {}
    # The first is run twice, so that neither library is charged for its imports.
    for name, build in [next(iter(builders.items())), *builders.items()]:
        corpus = data.Corpus(sentences(int(size)), sample_missing_splits=False)
        model = build()
        options = {"embeddings_storage_mode": "cpu"} if library == "flair" else {}
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            trainers.ModelTrainer(model, corpus).train(
                folder,
                learning_rate=1e-4,
                mini_batch_size=32,
                max_epochs=EPOCHS,
                optimizer=torch.optim.AdamW,
                **options | ({"min_learning_rate": 0.0} if library == "flair" else {}),
            )
            result[f"{name}, training"] = time.perf_counter() - start
        model.eval().predict(sentences(2 * int(size))[::-4])
        fresh, start = sentences(2 * int(size)), time.perf_counter()
        model.predict(fresh)
        result[f"{name}, prediction"] = time.perf_counter() - start
    return result


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        measured = main(*sys.argv[1:])
    print(json.dumps(measured))
