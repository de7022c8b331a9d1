"""Train a small Transformer tagger from scratch: no pretrained vectors, and no CRF."""

import torch
from common import names_corpus, options_parser, print_row

from stackner import ModelTrainer, OneHotEmbeddings, SequenceTagger

options = options_parser(__doc__, 12, "data").parse_args()
corpus = names_corpus(options.data)
tagger = SequenceTagger(
    OneHotEmbeddings.from_corpus(corpus, min_freq=2, embedding_length=64),
    corpus.make_label_dictionary("ner"),
    "ner",
    rnn_type="Transformer",
    hidden_size=64,
    attention_heads=4,
    feed_forward_size=64,
    dropout=0.1,
    locked_dropout=0.0,
    use_crf=False,
    tag_format="BIO",
    reproject_embeddings=False,
)
result = ModelTrainer(tagger, corpus).train(
    options.output / "transformer", 0.003, max_epochs=options.epochs, optimizer=torch.optim.Adam
)
print_row("Transformer", result)
