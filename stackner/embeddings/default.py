"""The stack that ships in the package."""

from stackner.bundled import LANGUAGE_MODELS, WORDS
from stackner.embeddings.flair import FlairEmbeddings
from stackner.embeddings.stacked import StackedEmbeddings
from stackner.embeddings.word import WordEmbeddings


def bundled_embeddings() -> StackedEmbeddings:
    """English word vectors and both character language models."""
    return StackedEmbeddings([WordEmbeddings(WORDS), *map(FlairEmbeddings, LANGUAGE_MODELS)])
