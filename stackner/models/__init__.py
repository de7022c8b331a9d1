"""Models that label text, and the character language model. Only the last needs torch."""

import importlib
from typing import TYPE_CHECKING, Any

from stackner.extras import require_torch
from stackner.flair_gaps import missing
from stackner.models.classifier import Classifier
from stackner.models.sequence_tagger import SequenceTagger
from stackner.models.text_classifier import TextClassifier

if TYPE_CHECKING:
    from stackner.nn.language_model import LanguageModel

__all__ = ["Classifier", "LanguageModel", "SequenceTagger", "TextClassifier"]


def __getattr__(name: str) -> Any:
    if name == "LanguageModel":
        require_torch("A LanguageModel")
        return importlib.import_module("stackner.nn.language_model").LanguageModel
    if name == "RegexpTagger":
        return importlib.import_module("stackner.rules").RegexpTagger
    return missing(__name__, name)
