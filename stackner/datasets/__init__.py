"""Labelled corpora and unlabelled text. Nothing here loads torch."""

from stackner.data import Corpus
from stackner.datasets.corpora import (
    CONLL_03,
    ClassificationCorpus,
    ColumnCorpus,
    CSVClassificationCorpus,
)
from stackner.datasets.reading import read_sentences
from stackner.datasets.text import TextCorpus
from stackner.datasets.writing import write_sentences

__all__ = [
    "CONLL_03",
    "CSVClassificationCorpus",
    "ClassificationCorpus",
    "ColumnCorpus",
    "Corpus",
    "TextCorpus",
    "read_sentences",
    "write_sentences",
]
