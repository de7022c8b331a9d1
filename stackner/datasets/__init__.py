"""Labelled corpora and unlabelled text. Nothing here loads torch.

Names are imported on first use, since tagging needs only the readers of tables and JSON.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stackner.data import Corpus
    from stackner.datasets.corpora import (
        ClassificationCorpus,
        ColumnCorpus,
        CSVClassificationCorpus,
        FlairDatapointDataset,
        SentenceDataset,
        UniversalDependenciesCorpus,
    )
    from stackner.datasets.published import (
        CONLL_03,
        TREC_6,
        UD_DUTCH,
        UD_ENGLISH,
        UD_GERMAN,
        WNUT_17,
    )
    from stackner.datasets.reading import read_sentences
    from stackner.datasets.text import TextCorpus
    from stackner.datasets.writing import write_sentences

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


def __getattr__(name: str) -> Any:
    if name in __all__:
        for part in ("writing", "reading", "corpora", "text", "published"):
            if hasattr(module := importlib.import_module(f"{__name__}.{part}"), name):
                return getattr(module, name)
    return importlib.import_module("stackner.flair_gaps").missing(__name__, name)


def __dir__() -> list[str]:
    return __all__
