"""Named entities and other sequence labels, with Flair's interface, tuned for CPUs."""

import contextlib
import importlib
from typing import TYPE_CHECKING, Any

from stackner.extras import cpu_device
from stackner.flair_gaps import missing

if TYPE_CHECKING:
    from stackner.data import *  # noqa: F403
    from stackner.datasets import *  # noqa: F403
    from stackner.embeddings import *  # noqa: F403
    from stackner.errors import *  # noqa: F403
    from stackner.evaluation.conlleval import conlleval_report  # noqa: F401
    from stackner.models import *  # noqa: F403
    from stackner.rules import RegexpTagger, Rules  # noqa: F401
    from stackner.splitter import *  # noqa: F403
    from stackner.trainers import *  # noqa: F403
    from stackner.views.rows import span_rows  # noqa: F401

    load = Classifier.load  # noqa: F405

__version__ = "0.1.0"

# Imported on first use, so that working with text alone never pays for torch.
_EXPORTS = {
    "data": "Corpus Dictionary Document Label MultiCorpus Sentence Span Token",
    "datasets": "CONLL_03 CSVClassificationCorpus ClassificationCorpus ColumnCorpus TextCorpus "
    "FlairDatapointDataset TREC_6 UD_DUTCH UD_ENGLISH UD_GERMAN UniversalDependenciesCorpus "
    "WNUT_17 read_sentences write_sentences",
    "embeddings": "CharacterEmbeddings DocumentEmbeddings DocumentPoolEmbeddings "
    "DocumentRNNEmbeddings ELMoEmbeddings FlairEmbeddings OneHotEmbeddings PooledFlairEmbeddings "
    "StackedEmbeddings TokenEmbeddings TransformerDocumentEmbeddings TransformerWordEmbeddings "
    "SubwordEmbeddings WordEmbeddings bundled_embeddings",
    "errors": "CorpusError DownloadError MissingExtraError ModelError NotFoundError StacknerError",
    "models": "Classifier LanguageModel SequenceTagger TextClassifier",
    "evaluation.conlleval": "conlleval_report",
    "views.rows": "span_rows",
    "rules": "RegexpTagger Rules",
    "splitter": "NewlineSentenceSplitter SegtokSentenceSplitter SentenceSplitter",
    "trainers": "Augmentation LanguageModelTrainer ModelTrainer",
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = [*_MODULE_OF, "load", "set_seed"]


def set_seed(seed: int) -> None:
    """Seed Python, NumPy and torch, which decides the initial weights of the models built next."""
    import random

    import numpy

    random.seed(seed)
    numpy.random.seed(seed)
    with contextlib.suppress(ImportError):
        importlib.import_module("torch").manual_seed(seed)


def __getattr__(name: str) -> Any:
    if name == "load":
        return __getattr__("Classifier").load
    if name == "device":  # a program may assign another, for the models that it makes next
        return cpu_device()
    if name in (*_EXPORTS, "nn", "tokenization", "visual"):
        return importlib.import_module(f"stackner.{name}")
    if name not in _MODULE_OF:
        return missing(__name__, name)
    return getattr(importlib.import_module(f"stackner.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
