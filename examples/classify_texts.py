"""Classify texts with pooled, recurrent or Transformer document embeddings."""

from pathlib import Path

from common import SAMPLES, options_parser, print_row

from stackner import (
    ClassificationCorpus,
    Corpus,
    DocumentPoolEmbeddings,
    DocumentRNNEmbeddings,
    ModelTrainer,
    Sentence,
    TextClassifier,
    TransformerDocumentEmbeddings,
    bundled_embeddings,
)

CORPORA = {
    "TREC-6": ("trec6/TREC.train", None, "trec6/TREC.test"),
    "SST-2": ("sst/stsa.binary.train", "sst/stsa.binary.dev", "sst/stsa.binary.test"),
}


def read(path: Path) -> list[Sentence]:
    """Lines of a label and a text. Of TREC's `COARSE:fine`, the first part is the class."""
    sentences = []
    for line in path.read_bytes().splitlines():
        label, text = line.decode("latin-1" if "TREC" in path.name else "utf-8").split(" ", 1)
        sentences.append(Sentence(text, use_tokenizer=False))
        sentences[-1].add_label("class", label.split(":")[0])
    return sentences


parser = options_parser(__doc__, 10, "data")
parser.add_argument("--transformer", help="also fine-tune this hub model, for two epochs")
options = parser.parse_args()
corpora = {"Topics": ClassificationCorpus(SAMPLES / "topics")}
if options.data:
    corpora = {
        name: Corpus(*(file and read(options.data / file) for file in files))
        for name, files in CORPORA.items()
    }
stack = bundled_embeddings()
for name, corpus in corpora.items():
    kinds = {
        "pooled": DocumentPoolEmbeddings([stack], fine_tune_mode="linear"),
        "recurrent": DocumentRNNEmbeddings(
            [stack],
            reproject_words_dimension=192,
            bidirectional=True,
            rnn_type="LSTM",
            pooling="max",
        ),
    }
    if options.transformer:
        kinds["transformer"] = TransformerDocumentEmbeddings(options.transformer)
    for kind, embeddings in kinds.items():
        classifier = TextClassifier(embeddings, "class", corpus.make_label_dictionary("class"))
        rate, epochs = (1e-4, 2) if kind == "transformer" else (0.002, options.epochs)
        result = ModelTrainer(classifier, corpus).train(
            options.output / f"{name}-{kind}", rate, max_epochs=epochs, anneal=True
        )
        print_row(f"{name}, {kind}", result)
