"""Embeddings of tokens, alone or stacked, and of whole texts."""

# ruff: noqa: E402
from stackner.extras import require_torch
from stackner.flair_gaps import missing

require_torch("Building embeddings")

from stackner.embeddings.base import DocumentEmbeddings, TokenEmbeddings
from stackner.embeddings.character import CharacterEmbeddings
from stackner.embeddings.default import bundled_embeddings
from stackner.embeddings.document import DocumentPoolEmbeddings, DocumentRNNEmbeddings
from stackner.embeddings.elmo import ELMoEmbeddings
from stackner.embeddings.flair import FlairEmbeddings
from stackner.embeddings.one_hot import OneHotEmbeddings
from stackner.embeddings.pooled import PooledFlairEmbeddings
from stackner.embeddings.stacked import StackedEmbeddings
from stackner.embeddings.subword import SubwordEmbeddings
from stackner.embeddings.transformer import TransformerDocumentEmbeddings, TransformerWordEmbeddings
from stackner.embeddings.word import WordEmbeddings

__all__ = [
    "CharacterEmbeddings",
    "DocumentEmbeddings",
    "DocumentPoolEmbeddings",
    "DocumentRNNEmbeddings",
    "ELMoEmbeddings",
    "FlairEmbeddings",
    "OneHotEmbeddings",
    "PooledFlairEmbeddings",
    "StackedEmbeddings",
    "SubwordEmbeddings",
    "TokenEmbeddings",
    "TransformerDocumentEmbeddings",
    "TransformerWordEmbeddings",
    "WordEmbeddings",
    "bundled_embeddings",
]


def __getattr__(name: str) -> type:
    return missing(__name__, name)
