"""Flair's classes that stackner lacks. They can be imported; using one names the alternative."""

import re
from typing import Any, NoReturn

from stackner.errors import StacknerError

_ALTERNATIVES = {
    "TARSTagger TARSClassifier FewshotClassifier": (
        "For new labels without examples, pre-label text with Rules, correct it, and train on that"
    ),
    "MultiTagger MultitaskModel": "Load or train one model for each layer, and predict with each",
    "PrefixedSequenceTagger TokenClassifier WordTagger": (
        "Use SequenceTagger, with use_rnn=False and use_crf=False for a plain token classifier"
    ),
    "SpanClassifier EntityLinker EntityMentionLinker RelationExtractor RelationClassifier "
    "Lemmatizer DependencyParser TextRegressor TextPairClassifier TextPairRegressor "
    "TextTripleClassifier ClusteringModel": (
        "It labels spans, tokens and whole texts (SequenceTagger, TextClassifier); keep Flair for "
        "this task"
    ),
    "BytePairEmbeddings BPEmbSerializable HashEmbeddings MuseCrosslingualEmbeddings": (
        'Use SubwordEmbeddings("google-bert/bert-base-multilingual-cased")'
    ),
    "FastTextEmbeddings NILCEmbeddings": (
        "WordEmbeddings reads these files, and SubwordEmbeddings gives every word a vector"
    ),
    "TransformerEmbeddings TransformerOnnxWordEmbeddings TransformerJitWordEmbeddings "
    "BertEmbeddings CamembertEmbeddings RoBERTaEmbeddings XLMEmbeddings XLMRobertaEmbeddings "
    "XLNetEmbeddings OpenAIGPTEmbeddings OpenAIGPT2Embeddings TransformerXLEmbeddings": (
        "Use TransformerWordEmbeddings with the model's hub id"
    ),
    "SentenceTransformerDocumentEmbeddings": (
        'Use DocumentPoolEmbeddings([TransformerWordEmbeddings(hub_id, subtoken_pooling="mean")])'
    ),
    "DocumentCNNEmbeddings DocumentLSTMEmbeddings DocumentLMEmbeddings DocumentMeanEmbeddings "
    "DocumentTFIDFEmbeddings": "Use DocumentRNNEmbeddings or DocumentPoolEmbeddings",
    "CharLMEmbeddings": "Use FlairEmbeddings",
    "DataLoader": "Pass the sentences themselves: predict and evaluate make their own batches",
    "ColumnDataset ClassificationDataset CSVClassificationDataset UniversalDependenciesDataset "
    "JsonlDataset JsonlCorpus MultiFileColumnCorpus MultiFileJsonlCorpus": (
        "Use read_sentences(path), and Corpus(train, dev, test)"
    ),
}
# Flair has some 300 corpora that download themselves, and spells them all like this.
_CORPUS_NAME = re.compile("[A-Z][A-Z0-9_]{2,}")


class NotInStacknerError(StacknerError, NotImplementedError):
    """A program uses a part of Flair that stackner does not have."""


class _Absent(type):
    message: str

    def __call__(cls, *_: Any, **__: Any) -> NoReturn:
        raise NotInStacknerError(cls.message)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):  # what inspecting tools ask for
            raise AttributeError(name)
        return cls  # so that calling `load`, or any other method, is refused too


def missing(module: str, name: str) -> type:
    """For a module's `__getattr__`: a stand-in for Flair's class of that name."""
    advice = next((text for names, text in _ALTERNATIVES.items() if name in names.split()), None)
    if module == "stackner.datasets" and _CORPUS_NAME.fullmatch(name):
        advice = "Download its files, and read them with ColumnCorpus or read_sentences"
    if advice is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return _Absent(name, (), {"message": f"stackner has no {name}. {advice}."})


def accept_options(given: dict[str, Any], ignored: str = "", **remedies: str) -> None:
    """Flair's keyword arguments for a constructor. Those in `ignored` only tune its memory or logs.

    One that has a remedy would change a result, so it is refused unless it asks for nothing.
    """
    for name, value in given.items():
        if name in remedies and value is not None and value is not False:
            raise NotInStacknerError(f"stackner has no {name}. {remedies[name]}.")
        if name not in remedies and name not in ignored.split():
            raise TypeError(f"The constructor got an unexpected keyword argument {name!r}.")
