"""The stack that ships in the package."""

from stackner.embeddings.flair import FlairEmbeddings
from stackner.embeddings.stacked import StackedEmbeddings
from stackner.embeddings.word import WordEmbeddings
from stackner.storage.bundled import LANGUAGE_MODELS, WORDS


def bundled_embeddings() -> StackedEmbeddings:
    """English word vectors and both character language models."""
    return StackedEmbeddings([WordEmbeddings(WORDS), *map(FlairEmbeddings, LANGUAGE_MODELS)])
