"""Build a fast tagger for another language from a multilingual encoder and labelled sentences.

1. Train character language models on the language's text.
2. Fine-tune the encoder on the labels, as a teacher.
3. Have it label more text: any that you give, and copies of the training set with other names.
4. Train a small tagger, on subword vectors and those language models, from both kinds of labels.

Each stage resumes where it stopped. With a GPU the defaults take minutes; on a CPU the teacher
takes hours, and `--teacher-epochs 0 --epochs 6` trains without it.
"""

import random
from collections.abc import Iterator
from pathlib import Path

from common import SAMPLES, options_parser

from stackner import (
    ColumnCorpus,
    Corpus,
    Document,
    FlairEmbeddings,
    LanguageModel,
    LanguageModelTrainer,
    ModelTrainer,
    Sentence,
    SequenceTagger,
    StackedEmbeddings,
    SubwordEmbeddings,
    TextCorpus,
    TransformerWordEmbeddings,
)
from stackner.datasets.text import alphabet_of

parser = options_parser(__doc__, epochs=2)
parser.add_argument("--encoder", default="google-bert/bert-base-multilingual-cased")
parser.add_argument("--teacher", help="another encoder to fine-tune, such as a larger one")
parser.add_argument("--germeval", type=Path, help="its folder (default: a small English sample)")
parser.add_argument("--text", type=Path, help="unlabelled text, a paragraph a line")
parser.add_argument("--teacher-epochs", type=int, default=2)
parser.add_argument("--lm-epochs", type=int, default=4, help="0 leaves the language models out")
parser.add_argument("--copies", type=int, default=4, help="of the training set, with other names")
parser.add_argument("--device", help="such as cuda")
options = parser.parse_args()
run = {"device": options.device, "resume": True}


def read_corpus() -> Corpus:
    if options.germeval is None:
        return ColumnCorpus(SAMPLES / "ner", {0: "text", 1: "ner"})

    def outer_tags(file: str, first: int) -> list[Sentence]:
        columns = {first: "text", first + 1: "ner"}
        return ColumnCorpus(options.germeval, columns, file, file, file).train

    return Corpus(outer_tags("germ.train.iob2", 0), outer_tags("NER-de-dev.tsv", 1), [])


def language_models(sentences: list[Sentence]) -> list[FlairEmbeddings]:
    text = options.output / "text.txt"
    text.write_text("".join(f"{each.to_tokenized_string()}\n" for each in sentences), "utf-8")
    letters, embeddings = alphabet_of(text), []
    for direction in ("forward", "backward"):
        model = LanguageModel(letters, direction == "forward", 192, embedding_size=32)
        trainer = LanguageModelTrainer(model, TextCorpus(text, letters, model.is_forward_lm))
        trainer.train(options.output / direction, max_epochs=options.lm_epochs, **run)
        embeddings.append(FlairEmbeddings(model))
    return embeddings


def fine_tuned_teacher(corpus: Corpus) -> SequenceTagger:
    teacher = SequenceTagger(
        TransformerWordEmbeddings(options.teacher or options.encoder),
        corpus.make_label_dictionary("ner"),
        "ner",
        use_rnn=False,
        use_crf=False,
        reproject_embeddings=False,
        word_dropout=0.0,
        locked_dropout=0.0,
    )
    ModelTrainer(teacher, corpus).fine_tune(
        options.output / "teacher",
        5e-5,
        48,
        max_epochs=options.teacher_epochs,
        decoder_learning_rate=1e-3,
        **run,
    )
    return teacher


def with_other_names(sentences: list[Sentence], pieces: list[str]) -> Iterator[Sentence]:
    """Copies in which many capitalised words are replaced, for the teacher to label.

    The encoder's own vocabulary supplies half of the new words, so the student learns what the
    teacher knows of names that the training set lacks.
    """
    seen = sorted({word for each in sentences for word in each.words[1:] if word.istitle()})
    letters = set("".join(seen))
    known = [p[1:] for p in pieces if p[0] == " " and p.istitle() and set(p[1:]) <= letters]
    stocks, rng = [seen, [word for word in known if len(word) > 3] or seen], random.Random(0)
    for sentence in sentences * options.copies:
        named = {token.idx - 1 for span in sentence.get_spans("ner") for token in span}
        words = list(sentence.words)
        for index, word in enumerate(words):
            share = 0.6 if index in named else 0.15 * (index > 0)
            if word.istitle() and rng.random() < share:
                words[index] = rng.choice(rng.choice(stocks))
        if words != sentence.words:
            yield Sentence(words)


options.output.mkdir(parents=True, exist_ok=True)
corpus = read_corpus()
paragraphs = options.text.read_text("utf-8").splitlines() if options.text else []
unlabelled = [sentence for text in paragraphs for sentence in Document(text).sentences]
subwords = SubwordEmbeddings(options.encoder)
characters = language_models(corpus.train + unlabelled) if options.lm_epochs else []
student = SequenceTagger(
    StackedEmbeddings([subwords, *characters]),
    corpus.make_label_dictionary("ner"),
    "ner",
    hidden_size=192,
    reproject_embeddings=False,
    locked_dropout=0.15,
)
if options.teacher_epochs:
    run["teacher"] = fine_tuned_teacher(corpus)
    run["texts"] = [*unlabelled, *with_other_names(corpus.train, subwords.table.pieces)]
    if options.device:
        run["teacher"].precision = "bfloat16"
result = ModelTrainer(student, corpus).train(
    options.output / "student", 0.003, 48, options.epochs, anneal=True, **run
)
if options.device:  # whether int8 is accurate enough can only be checked on a CPU
    student.to("cpu").check_int8(corpus.dev)
    student.save(options.output / "student" / "model.safetensors")
print(f"Dev F1 {100 * max(result['dev_score_history']):.1f}: {options.output / 'student'}")
