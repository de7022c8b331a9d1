"""The five stacks of Akbik, Blythe and Vollgraf (2018), each under the same BiLSTM-CRF."""

from common import names_corpus, options_parser, print_row

from stackner import (
    CharacterEmbeddings,
    FlairEmbeddings,
    ModelTrainer,
    SequenceTagger,
    StackedEmbeddings,
    WordEmbeddings,
)

STACKS = ["word", "word+char", "lm", "lm+word", "lm+word+char"]

parser = options_parser(__doc__, 12, "data", "vectors")
parser.add_argument("--stacks", nargs="+", choices=STACKS, default=STACKS)
options = parser.parse_args()
corpus, words = names_corpus(options.data), WordEmbeddings(options.vectors)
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
