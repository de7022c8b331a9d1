"""The same tagger for parts of speech, for chunks, and for names in Spanish."""

from pathlib import Path

from common import SAMPLES, options_parser, print_row

from stackner import (
    Corpus,
    Dictionary,
    FlairEmbeddings,
    LanguageModel,
    LanguageModelTrainer,
    ModelTrainer,
    OneHotEmbeddings,
    SequenceTagger,
    StackedEmbeddings,
    TextCorpus,
    bundled_embeddings,
    read_sentences,
)

# The layer, then the train, dev and test files. A missing split is a tenth of train.
TASKS = {
    "upos": ("upos", *(f"ud-ewt/en_ewt-ud-{split}.conllu" for split in ("train", "dev", "test"))),
    "chunks": ("chunk", "conll2000/train.txt", None, "conll2000/test.txt"),
    "spanish": ("ner", "conll02/esp.train", "conll02/esp.testa", "conll02/esp.testb"),
}


def own_embeddings(corpus: Corpus, folder: Path) -> StackedEmbeddings:
    """For a language with nothing pretrained: language models of the training set's own text."""
    folder.mkdir(parents=True, exist_ok=True)
    text, characters = folder / "text.txt", Dictionary.load("chars")
    text.write_text("".join(f"{sentence.text}\n" for sentence in corpus.train), encoding="utf-8")
    stack = [OneHotEmbeddings.from_corpus(corpus, min_freq=2, embedding_length=64)]
    for forward in (True, False):
        model = LanguageModel(characters, forward, hidden_size=256, embedding_size=32)
        trainer = LanguageModelTrainer(model, TextCorpus(text, characters, forward))
        trainer.train(folder / ("forward" if forward else "backward"), 48, 32, max_epochs=4)
        stack.append(FlairEmbeddings(model))
    return StackedEmbeddings(stack)


parser = options_parser(__doc__, 8, "data")
parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
options = parser.parse_args()
for task in options.tasks if options.data else ["upos"]:
    layer, *files = TASKS[task]
    if options.data:
        corpus = Corpus(*(file and read_sentences(options.data / file, layer) for file in files))
    else:
        corpus = Corpus(read_sentences(SAMPLES / "parts-of-speech.conllu", layer))
    folder = options.output / task
    tagger = SequenceTagger(
        own_embeddings(corpus, folder) if task == "spanish" else bundled_embeddings(),
        corpus.make_label_dictionary(layer),
        layer,
        hidden_size=128,
        reproject_embeddings=256,
        locked_dropout=0.25,
    )
    trainer = ModelTrainer(tagger, corpus)
    print_row(task, trainer.train(folder, 0.004, max_epochs=options.epochs, anneal=True))
