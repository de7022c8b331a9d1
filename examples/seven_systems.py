"""Compare six recurrent taggers on frozen word vectors, then the best with its vectors trained.

Each system's folder gets its model, `test.txt` (word, gold, prediction) and `conlleval.txt`.
"""

import torch
from common import names_corpus, options_parser, print_row

from stackner import ModelTrainer, SequenceTagger, WordEmbeddings, conlleval_report

parser = options_parser(__doc__, 10, "data", "vectors")
parser.add_argument("--learning-rate", type=float, default=0.0001)
parser.add_argument("--batch-size", type=int, default=32)
parser.add_argument("--batches-per-epoch", type=int, help="default: all of the training set")
options = parser.parse_args()
corpus = names_corpus(options.data)
vectors = WordEmbeddings(options.vectors).table


def run_system(cell: str, bidirectional: bool, fine_tune: bool = False) -> float:
    name = f"{'bi' if bidirectional else 'uni'}-{cell}" + "-fine-tuned" * fine_tune
    folder = options.output / "seven-systems" / name
    tagger = SequenceTagger(
        WordEmbeddings(vectors, fine_tune, lower_capitalized=True),
        corpus.make_label_dictionary("ner"),
        "ner",
        hidden_size=256,
        rnn_type=cell,
        bidirectional=bidirectional,
        use_crf=False,
        tag_format="BIO",
        reproject_embeddings=False,
        locked_dropout=0.0,
    )
    result = ModelTrainer(tagger, corpus).train(
        folder,
        options.learning_rate,
        options.batch_size,
        options.epochs,
        optimizer=torch.optim.Adam,
        batches_per_epoch=options.batches_per_epoch,
    )
    tagger.evaluate(corpus.test, "ner", out_path=folder / "test.txt")
    report = conlleval_report(folder / "test.txt")
    (folder / "conlleval.txt").write_text(f"{report}\n", encoding="utf-8")
    print_row(name, result)
    print(report)
    return max(result["dev_score_history"])


systems = [(cell, both) for cell in ("RNN", "LSTM", "GRU") for both in (False, True)]
dev_scores = {system: run_system(*system) for system in systems}
run_system(*max(systems, key=dev_scores.__getitem__), fine_tune=True)
