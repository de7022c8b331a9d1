"""Train one tagger on each kind of embedding. Those that need files or a download are options."""

from common import names_corpus, options_parser, print_row

from stackner import (
    CharacterEmbeddings,
    ELMoEmbeddings,
    ModelTrainer,
    PooledFlairEmbeddings,
    SequenceTagger,
    TransformerWordEmbeddings,
    WordEmbeddings,
)

parser = options_parser(__doc__, 8, "data", "vectors")
parser.add_argument("--transformer", help="a hub id, such as google-bert/bert-base-cased")
parser.add_argument("--elmo", nargs=2, metavar=("OPTIONS", "WEIGHTS"))
options = parser.parse_args()
corpus = names_corpus(options.data)
kinds = [
    WordEmbeddings(options.vectors),  # GloVe, word2vec and fastText files all load here
    CharacterEmbeddings(),
    PooledFlairEmbeddings("news-forward-small"),
]
if options.transformer:
    kinds.append(TransformerWordEmbeddings(options.transformer, fine_tune=False, use_context=True))
if options.elmo:
    kinds.append(ELMoEmbeddings(*options.elmo))
for embeddings in kinds:
    name, labels = type(embeddings).__name__, corpus.make_label_dictionary("ner")
    tagger = SequenceTagger(embeddings, labels, "ner", hidden_size=64, locked_dropout=0.1)
    print_row(
        name, ModelTrainer(tagger, corpus).train(options.output / name, max_epochs=options.epochs)
    )
