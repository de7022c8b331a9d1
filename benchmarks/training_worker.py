"""Time corpus reading and training in one library. The same lines drive Flair and stackner.

usage: training_worker.py flair|stackner CONLL_FOLDER TAGGER_FILE TEXT_FOLDER SENTENCES
"""

import contextlib
import json
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import Any


def main(library: str, conll: str, tagger_file: str, text: str, size: str) -> dict[str, Any]:
    data, datasets, models, trainers = (
        import_module(f"{library}.{name}") for name in ("data", "datasets", "models", "trainers")
    )
    result: dict[str, Any] = {}
    start = time.perf_counter()
    columns = {0: "text", 1: "pos", 2: "np", 3: "ner"}
    conll03 = datasets.ColumnCorpus(conll, columns, "eng.train", "eng.testb", "eng.testa")
    result["Reading CoNLL-03"] = time.perf_counter() - start

    train = [conll03.train[index] for index in range(int(size))]
    dev = [conll03.dev[index] for index in range(int(size) // 4)]
    corpus = data.Corpus(train, dev, sample_missing_splits=False)
    tagger = models.SequenceTagger.load(tagger_file)
    epoch_starts, set_mode = [], type(tagger).train

    def note_epoch(model: Any, mode: bool = True) -> Any:
        if mode:  # both libraries switch to training mode once, as an epoch starts
            epoch_starts.append(time.perf_counter())
        return set_mode(model, mode)

    type(tagger).train = note_epoch
    options = {"embeddings_storage_mode": "cpu"} if library == "flair" else {}
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        trainers.ModelTrainer(tagger, corpus).train(
            folder, mini_batch_size=32, max_epochs=3, **options
        )
        result["Tagger, three epochs"] = time.perf_counter() - start
    result["Tagger, the second epoch"] = epoch_starts[2] - epoch_starts[1]

    module = import_module(f"{library}.trainers.language_model_trainer")
    for units in (512, 1024):
        # Flair reads the whole text. stackner also reads shares of it, to see when it catches up.
        for share in sorted(Path(text).iterdir())[-1 if library == "flair" else 0 :]:
            characters = data.Dictionary()
            for character in ["\n", *map(chr, range(32, 256))]:
                characters.add_item(character)
            model = models.LanguageModel(characters, True, units, 1)
            with tempfile.TemporaryDirectory() as folder:
                start = time.perf_counter()
                corpus = module.TextCorpus(share, characters, True)
                trainer = module.LanguageModelTrainer(model, corpus)
                trainer.train(folder, sequence_length=64, mini_batch_size=64, max_epochs=1)
                seconds = time.perf_counter() - start
            perplexity = model.eval().calculate_perplexity((share / "valid.txt").read_text())
            result.setdefault(f"{units} units", []).append([seconds, perplexity])
    return result


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        measured = main(*sys.argv[1:])
    print(json.dumps(measured))
