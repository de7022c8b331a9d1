"""Labelled corpora and unlabelled text. Nothing here loads torch."""

from stackner.data import Corpus
from stackner.datasets.corpora import (
    ClassificationCorpus,
    ColumnCorpus,
    CSVClassificationCorpus,
    FlairDatapointDataset,
    UniversalDependenciesCorpus,
)
from stackner.datasets.published import CONLL_03, TREC_6, UD_DUTCH, UD_ENGLISH, UD_GERMAN, WNUT_17
from stackner.datasets.reading import read_sentences
from stackner.datasets.text import TextCorpus
from stackner.datasets.writing import write_sentences
from stackner.flair_gaps import missing

SentenceDataset = FlairDatapointDataset  # its name in older releases of Flair

__all__ = [
    "CONLL_03",
    "TREC_6",
    "UD_DUTCH",
    "UD_ENGLISH",
    "UD_GERMAN",
    "WNUT_17",
    "CSVClassificationCorpus",
    "ClassificationCorpus",
    "ColumnCorpus",
    "Corpus",
    "FlairDatapointDataset",
    "SentenceDataset",
    "TextCorpus",
    "UniversalDependenciesCorpus",
    "read_sentences",
    "write_sentences",
]


def __getattr__(name: str) -> type:
    return missing(__name__, name)
