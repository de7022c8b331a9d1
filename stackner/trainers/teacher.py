"""What distillation asks of a teacher, and one of our own models in that role."""

from typing import Any, Protocol

import numpy as np

from stackner.data import Sentence
from stackner.errors import ModelError
from stackner.models import Classifier, SequenceTagger
from stackner.storage.store import fingerprint
from stackner.trainers.spacy_teacher import SpacyTeacher, is_spacy_pipeline


class Teacher(Protocol):
    label_names: list[str]
    label_type: str
    splits_sentences: bool  # a tagger, rather than a classifier
    labels_spans: bool
    multi_label: bool
    tokenization: str  # what its labels' edges fall on

    def identity(self) -> Any:
        """JSON that changes with anything that could change its answers."""

    def label(self, sentences: list[Sentence]) -> np.ndarray:
        """A row for each token or, from a classifier, for each sentence."""

    def target(self, student: Classifier, rows: np.ndarray) -> np.ndarray:
        """One sentence's rows, for the student's `loss`."""

    def annotate(self, sentences: list[Sentence], rows: list[np.ndarray], layer: str) -> None:
        """Give the sentences the labels that their rows stand for."""


class ModelTeacher:
    """It teaches with its probabilities."""

    def __init__(self, model: Classifier) -> None:
        self.model = model
        self.label_names = model.label_names
        self.label_type = model.label_type
        self.splits_sentences = model.splits_sentences
        self.labels_spans = isinstance(model, SequenceTagger) and model.tagset.scheme is not None
        self.multi_label = getattr(model, "multi_label", False)
        self.tokenization = getattr(model, "tokenization", "conll")

    def identity(self) -> Any:
        return [fingerprint(self.model), self.model.precision]

    def label(self, sentences: list[Sentence]) -> np.ndarray:
        rows = [each.distributions for each in self.model.predictions(sentences)]
        return np.concatenate(rows).astype(np.float16)

    def target(self, student: Classifier, rows: np.ndarray) -> np.ndarray:
        return student.target_from(self.model, rows.astype(np.float32))

    def annotate(self, sentences: list[Sentence], rows: list[np.ndarray], layer: str) -> None:
        self.model.predict(sentences, label_name=layer)


def load_teacher(source: Any, device: Any = None, precision: str = "auto") -> Teacher:
    """From a model, a spaCy pipeline, or the name or path of either."""
    if isinstance(source, ModelTeacher | SpacyTeacher):
        return source
    if isinstance(source, Classifier):
        return ModelTeacher(source.to(device))
    if is_spacy_pipeline(source):
        return SpacyTeacher(source, precision)
    return ModelTeacher(Classifier.load(source, device, precision))


def check_student(teacher: Teacher, student: Classifier) -> None:
    """This also tells a hand-made dictionary whether it names spans or tokens."""
    if teacher.splits_sentences != student.splits_sentences:
        kinds = ["tagger" if each.splits_sentences else "classifier" for each in (teacher, student)]
        raise ModelError("A {} cannot teach a {}. Use the same kind.".format(*kinds))
    if isinstance(student, SequenceTagger):
        student.settle_label_kind(teacher.labels_spans)
    if not set(teacher.label_names) & set(student.label_names):
        raise ModelError(
            "The student has none of the teacher's labels. Build it with "
            f"Dictionary(add_unk=False, items={teacher.label_names})."
        )
