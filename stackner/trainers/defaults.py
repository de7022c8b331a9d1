"""The model to train when the user has chosen none."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from stackner.data import Corpus, Dictionary, Sentence
from stackner.embeddings import (
    DocumentRNNEmbeddings,
    FlairEmbeddings,
    StackedEmbeddings,
    SubwordEmbeddings,
    TokenEmbeddings,
    TransformerDocumentEmbeddings,
    TransformerWordEmbeddings,
    WordEmbeddings,
    bundled_embeddings,
)
from stackner.errors import CorpusError, ModelError
from stackner.models import Classifier, SequenceTagger, TextClassifier
from stackner.models.loading import names_language_model
from stackner.storage.bundled import BUNDLED, WORDS
from stackner.storage.downloads import names_encoder
from stackner.trainers.warm_start import relabelled, warm_start

# With no dev to say when to stop, about this many sentences are read, in 12 to 25 epochs.
_SENTENCES_READ = 8000
_SAMPLED_SENTENCES, _COMMON_WORDS = 2000, 20_000


class Task(NamedTuple):
    layer: str
    labels: Dictionary
    is_classification: bool
    is_multi_label: bool


def task_of(corpus: Corpus, layer: str, teacher: Any = None) -> Task:
    """What the training set asks for or, without one, what a trainer's `Teacher` gives."""
    if teacher is not None and not corpus.train:
        labels = Dictionary(False, teacher.label_names)
        labels.span_labels = teacher.labels_spans if teacher.splits_sentences else None
        return Task(layer, labels, not teacher.splits_sentences, teacher.multi_label)
    labels = corpus.make_label_dictionary(layer)
    if not len(labels):
        raise CorpusError("The training data has no labels. Check the file and --label-type.")
    labels.sort()  # an order of frequency would change with the data, and bar resuming
    own = [len(sentence.layers.get(layer, {}).get(None, ())) for sentence in corpus.train]
    return Task(layer, labels, any(own), max(own) > 1)


def new_model(
    task: Task,
    sources: list[str] | None,
    transformer: str | None,
    sentences: Sequence[Sentence] = (),
) -> Classifier:
    """On a Transformer, on the embeddings that `sources` name, or on the bundled ones.

    `sentences` are those that it will be trained on.
    """
    layer, labels, is_classification, is_multi_label = task
    if transformer and is_classification:
        return TextClassifier(
            TransformerDocumentEmbeddings(transformer), layer, labels, is_multi_label
        )
    if transformer:
        return SequenceTagger(
            TransformerWordEmbeddings(transformer),
            labels,
            layer,
            use_rnn=False,
            use_crf=False,
            reproject_embeddings=False,
            word_dropout=0.0,
            locked_dropout=0.0,
        )
    if is_classification or sources:
        stack = StackedEmbeddings(map(_embeddings, sources)) if sources else bundled_embeddings()
        if not is_classification and any(isinstance(p, SubwordEmbeddings) for p in stack.parts()):
            # These vectors are already reduced, and learn faster with little in their way.
            return SequenceTagger(
                stack, labels, layer, 192, reproject_embeddings=False, locked_dropout=0.15
            )
        if not is_classification:
            return SequenceTagger(
                stack, labels, layer, 192, reproject_embeddings=320, locked_dropout=0.3
            )
        encoder = DocumentRNNEmbeddings(
            stack, reproject_words_dimension=192, bidirectional=True, rnn_type="LSTM", pooling="max"
        )
        return TextClassifier(encoder, layer, labels, is_multi_label)
    # What a bundled tagger's encoder has learnt about words carries over to other labels.
    is_names = labels.span_labels and "NP" not in labels
    trained = SequenceTagger.load(BUNDLED + ("ner-fine" if is_names else "upos"))
    # The trainer fits the tokenization to the data.
    tagger = relabelled(trained, labels, tag_type=layer, locked_dropout=0.3, tokenization="conll")
    if is_names and any(map(len, sentences)):
        warm_start(tagger, trained, sentences)
    return tagger


def schedule(corpus: Corpus) -> dict[str, Any]:
    """Arguments of `ModelTrainer.train` for a new model that is not a Transformer."""
    epochs = min(25, max(12, _SENTENCES_READ // len(corpus.train)))
    return {} if corpus.dev else {"max_epochs": epochs}


def familiarity(sentences: list[Sentence]) -> float:
    """The share of words that are among the commonest that the bundled vectors know."""
    step = max(1, len(sentences) // _SAMPLED_SENTENCES)
    words = [
        word.lower() for each in sentences[::step] for word in each.words if word[:1].isalpha()
    ]
    if not words:
        return 1.0
    table = WordEmbeddings(BUNDLED + WORDS).table
    common = {word.lower() for word in table.words[:_COMMON_WORDS]}
    return sum(word in common for word in words) / len(words)


def _embeddings(source: str) -> TokenEmbeddings:
    if names_encoder(source):
        return SubwordEmbeddings(source)
    return FlairEmbeddings(source) if names_language_model(source) else WordEmbeddings(source)


def extend(model: Classifier, task: Task) -> None:
    """Ready a trained model for the task's labels."""
    if model.splits_sentences == task.is_classification:
        raise ModelError(
            f"A {type(model).__name__} cannot learn labels of this kind. Leave out -m."
        )
    if task.layer != model.label_type:
        raise ModelError(f"The model's layer is {model.label_type!r}. Leave out --label-type.")
    if added := [label for label in task.labels if label not in model.label_names]:
        model.add_labels(added)
