"""Models that label text, and the character language model."""

from stackner.language_model import LanguageModel
from stackner.models.classifier import Classifier
from stackner.models.sequence_tagger import SequenceTagger
from stackner.models.text_classifier import TextClassifier

__all__ = ["Classifier", "LanguageModel", "SequenceTagger", "TextClassifier"]
