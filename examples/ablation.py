"""The five stacks of Akbik, Blythe and Vollgraf (2018), each under the same BiLSTM-CRF."""

import re
from collections import Counter

import numpy as np
from common import names_corpus, options_parser, print_row

from stackner import (
    CharacterEmbeddings,
    Corpus,
    FlairEmbeddings,
    ModelTrainer,
    SequenceTagger,
    StackedEmbeddings,
    WordEmbeddings,
)
from stackner.embeddings.word import WordTable

STACKS = ["word", "word+char", "lm", "lm+word", "lm+word+char"]


def with_numbers(table: WordTable, corpus: Corpus) -> WordEmbeddings:
    """Add random vectors for the common numbers and symbols of train that `table` lacks.

    Some copies of GloVe have none, and a score would then look just like an unknown name.
    """
    tokens = (word.lower() for sentence in corpus.train for word in sentence.words)
    counts = Counter(re.sub(r"\d", "0", w) for w in tokens if len(w) == 1 or not w.isalpha())
    known = set(table.words)
    added = [word for word, count in counts.items() if count > 2 and word not in known]
    known = table.stored_as(None).matrix.numpy()[:-1]
    vectors = np.random.default_rng(0).normal(0, known.std(), (len(added), known.shape[1]))
    words = table.words + added
    return WordEmbeddings(WordTable.of(words, np.vstack([known, vectors]), None, table.title_case))


parser = options_parser(__doc__, 12, "data", "vectors")
parser.add_argument("--stacks", nargs="+", choices=STACKS, default=STACKS)
options = parser.parse_args()
corpus = names_corpus(options.data)
words = with_numbers(WordEmbeddings(options.vectors).table, corpus)
for stack in options.stacks:
    parts = {
        "word": [words],
        "char": [CharacterEmbeddings()],
        "lm": [FlairEmbeddings("news-forward-small"), FlairEmbeddings("news-backward-small")],
    }
    tagger = SequenceTagger(
        StackedEmbeddings(part for name in stack.split("+") for part in parts[name]),
        corpus.make_label_dictionary("ner"),
        "ner",
        hidden_size=256,
        reproject_embeddings=False,
        dropout=0.15,
        locked_dropout=0.2,
    )
    result = ModelTrainer(tagger, corpus).train(
        options.output / "ablation" / stack, 0.005, max_epochs=options.epochs, anneal=True
    )
    print_row(stack, result)
