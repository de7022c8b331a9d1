"""The stack that ships in the package."""

from stackner.embeddings.flair import FlairEmbeddings
from stackner.embeddings.stacked import StackedEmbeddings
from stackner.embeddings.word import WordEmbeddings
from stackner.storage.bundled import BUNDLED, LANGUAGE_MODELS, WORDS


def bundled_embeddings() -> StackedEmbeddings:
    """English word vectors and both character language models."""
    models = [FlairEmbeddings(BUNDLED + name) for name in LANGUAGE_MODELS]
    return StackedEmbeddings([WordEmbeddings(BUNDLED + WORDS), *models])
