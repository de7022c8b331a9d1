"""Trainers for taggers and character language models."""

from stackner.datasets.text import TextCorpus

# ruff: noqa: E402
from stackner.extras import require_torch

require_torch("Training")

from stackner.trainers.augmentation import Augmentation
from stackner.trainers.language_model_trainer import LanguageModelTrainer
from stackner.trainers.model_trainer import ModelTrainer

__all__ = ["Augmentation", "LanguageModelTrainer", "ModelTrainer", "TextCorpus"]
