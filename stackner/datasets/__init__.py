"""Labelled corpora and unlabelled text. Nothing here loads torch."""

from stackner.data import Corpus
from stackner.datasets.column_corpus import CONLL_03, ColumnCorpus
from stackner.datasets.text import TextCorpus

__all__ = ["CONLL_03", "ColumnCorpus", "Corpus", "TextCorpus"]
