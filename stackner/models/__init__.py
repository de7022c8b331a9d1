"""Models that label text, and the character language model."""

from stackner.language_model import LanguageModel
from stackner.models.classifier import Classifier
from stackner.models.sequence_tagger import SequenceTagger

__all__ = ["Classifier", "LanguageModel", "SequenceTagger"]
