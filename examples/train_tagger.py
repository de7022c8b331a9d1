"""Train a BiLSTM-CRF on a stack of one-hot embeddings and our own character language models."""

from pathlib import Path

from train_language_model import OUTPUT, train_language_model

from stackner import (
    ColumnCorpus,
    FlairEmbeddings,
    ModelTrainer,
    OneHotEmbeddings,
    SequenceTagger,
    StackedEmbeddings,
)

DATA = Path(__file__).parent.parent / "resources" / "samples" / "ner"

corpus = ColumnCorpus(DATA, {0: "text", 1: "ner"})
stack = [OneHotEmbeddings.from_corpus(corpus, min_freq=1, embedding_length=32)]
for direction in ("forward", "backward"):
    if not (OUTPUT / direction / "model.safetensors").exists():
        train_language_model(direction)
    stack.append(FlairEmbeddings(OUTPUT / direction))

tagger = SequenceTagger(
    StackedEmbeddings(stack), corpus.make_label_dictionary("ner"), "ner", hidden_size=64
)
result = ModelTrainer(tagger, corpus).train(OUTPUT / "tagger", max_epochs=30)
print(f"Test F1: {result['test_score']:.2f}")
print(SequenceTagger.load(OUTPUT / "tagger").tag("Anna Holt moved to Bergen."))
