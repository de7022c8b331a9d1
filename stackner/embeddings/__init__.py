"""Token embeddings, alone or stacked."""

from stackner.embeddings.base import TokenEmbeddings
from stackner.embeddings.flair import FlairEmbeddings
from stackner.embeddings.one_hot import OneHotEmbeddings
from stackner.embeddings.stacked import StackedEmbeddings
from stackner.embeddings.word import WordEmbeddings

__all__ = [
    "FlairEmbeddings",
    "OneHotEmbeddings",
    "StackedEmbeddings",
    "TokenEmbeddings",
    "WordEmbeddings",
]
