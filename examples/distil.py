"""Teach a small tagger from raw text alone. Any model that loads can be the teacher."""

from common import SAMPLES, options_parser

from stackner import Dictionary, ModelTrainer, SequenceTagger, bundled_embeddings

parser = options_parser(__doc__, epochs=20)
parser.add_argument("--teacher", default="ner", help="such as dslim/bert-base-NER")
options = parser.parse_args()
teacher = SequenceTagger.load(options.teacher)
labels = Dictionary(add_unk=False, items=teacher.label_names)
student = SequenceTagger(
    bundled_embeddings(), labels, "ner", 64, reproject_embeddings=64, locked_dropout=0.1
)
with (SAMPLES / "text.txt").open(encoding="utf-8") as texts:
    ModelTrainer(student).distill(
        options.output / "student", teacher, texts, max_epochs=options.epochs, mini_batch_size=4
    )
print(student.tag("Anna Holt moved to Bergen."))
