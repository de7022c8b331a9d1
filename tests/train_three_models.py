"""A user's script, which knows nothing of torchrun. usage: FOLDER [DEVICE]"""

import sys
from pathlib import Path

import builders
import torch
from conftest import SAMPLES

import stackner.trainers.fit
from stackner import (
    ClassificationCorpus,
    ColumnCorpus,
    DocumentRNNEmbeddings,
    LanguageModelTrainer,
    ModelTrainer,
    TextClassifier,
    TextCorpus,
)

folder, device = Path(sys.argv[1]), (sys.argv[2:] or ["cpu"])[0]
if device == "cpu":  # bfloat16 would round each share of a batch differently
    stackner.trainers.fit.has_bfloat16 = lambda device: False
torch.manual_seed(0)
settings = {"learning_rate": 0.1, "mini_batch_size": 5, "max_epochs": 2, "device": device}

tagger = builders.tagger(word_dropout=0.0, locked_dropout=0.0)
names = ColumnCorpus(SAMPLES / "ner", {0: "text", 1: "ner"})
ModelTrainer(tagger, names).train(folder / "tagger", **settings)

topics = ClassificationCorpus(SAMPLES / "topics")
embeddings = DocumentRNNEmbeddings([builders.stack()], 8, dropout=0.0)
classifier = TextClassifier(embeddings, "class", topics.make_label_dictionary("class"))
ModelTrainer(classifier, topics).train(folder / "classifier", **settings)

model = builders.language_model(dropout=0.0)
text = TextCorpus(SAMPLES / "text.txt", model.dictionary)
LanguageModelTrainer(model, text).train(folder / "lm", **settings)
