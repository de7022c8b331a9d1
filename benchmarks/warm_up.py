"""Have either version of stackner compile every kernel that the benchmarks use.

usage: warm_up.py NER_FILE [FLAIR_FILE]
"""

import sys
import tempfile
from contextlib import suppress

import stackner
from stackner import Corpus, ModelTrainer, Sentence

with suppress(ImportError):  # the first release compiles each kernel as it is called
    from stackner.runtime.jit import compile_all

    compile_all()
texts = ["Mira Holt left Oslo on Friday, and came back."] * 300
for precision in ("float32", "bfloat16", "int8"):
    model = stackner.load(sys.argv[1], precision=precision)
    list(model.pipe(texts))
    model.tag(texts[0])
for file in sys.argv[2:]:
    sentences = [Sentence(text) for text in texts[:64]]
    for sentence in sentences:
        sentence[0:2].add_label("ner", "PER")
    corpus = Corpus(sentences, sample_missing_splits=False)
    with tempfile.TemporaryDirectory() as folder:
        ModelTrainer(stackner.load(file), corpus).train(folder, max_epochs=1, mini_batch_size=32)
