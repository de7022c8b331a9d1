"""Models that label text, and the character language model."""

from stackner.models.classifier import Classifier
from stackner.models.sequence_tagger import SequenceTagger
from stackner.models.text_classifier import TextClassifier
from stackner.nn.language_model import LanguageModel

__all__ = ["Classifier", "LanguageModel", "SequenceTagger", "TextClassifier"]
