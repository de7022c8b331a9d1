"""A spaCy pipeline's entities as labels on our own tokens."""

import os
import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from stackner.data import Dictionary, Sentence
from stackner.data.tagset import TagSet
from stackner.errors import ModelError, NotFoundError
from stackner.extras import import_extra
from stackner.models import Classifier, SequenceTagger
from stackner.nn.leaves import with_tuned_linears
from stackner.runtime.products import has_int8
from stackner.schemes import TokenSpan, drop_overlaps

_PUBLISHED_NAME = re.compile(r"[a-z]{2,3}_(core|ent|dep)_[a-z]+_(sm|md|lg|trf)")
# Components that spaCy's statistical recogniser does not depend on.
_GRAMMAR = {"attribute_ruler", "lemmatizer", "morphologizer", "parser", "senter", "tagger"}
# Neighbouring sentences are read together, up to this many characters.
_PASSAGE_CHARACTERS = 2000
_BATCH_PASSAGES = 16


def is_spacy_pipeline(source: Any) -> bool:
    """A `Language`, a folder that one was saved in, or a pipeline package's name."""
    if not isinstance(source, str | os.PathLike):
        return hasattr(source, "pipe_names")
    if (Path(source) / "config.cfg").is_file():
        return True
    is_named = _PUBLISHED_NAME.fullmatch(str(source)) or source in _installed()
    return bool(is_named) and not Path(source).exists()


def _installed() -> set[str]:
    return set(entry_points(group="spacy_models").names)


class SpacyTeacher:
    """It gives hard labels. An entity whose edge falls inside a token takes the whole token."""

    label_type = "ner"
    splits_sentences = labels_spans = True
    multi_label = False
    tokenization = "split-hyphens"  # as spaCy's own tokenizers do

    def __init__(self, source: Any, precision: str = "auto") -> None:
        """`precision` is that of a Transformer's linear layers on a CPU."""
        if precision not in ("auto", "float32", "bfloat16", "int8"):
            raise ValueError(f"Unknown precision {precision!r}. Use float32, bfloat16 or int8.")
        self.precision = precision.replace("auto", "int8" if has_int8() else "float32")
        self.nlp = nlp = source if hasattr(source, "pipe_names") else _load(source)
        finders = [
            name
            for name, component in nlp.pipeline
            if "doc.ents" in nlp.get_pipe_meta(name).assigns
            or getattr(component, "annotate_ents", False)
        ]
        labels = {label for name in finders for label in getattr(nlp.get_pipe(name), "labels", ())}
        if not labels:
            raise ModelError(
                f"The spaCy pipeline ({', '.join(nlp.pipe_names) or 'a tokenizer alone'}) names no "
                "entity types. Use one with a `ner` or `entity_ruler` component."
            )
        self.label_names = sorted(labels)
        self._tagset = TagSet(Dictionary(False, self.label_names), "BIOES")
        factories = {name: nlp.get_pipe_meta(name).factory for name in nlp.pipe_names}
        # Rules and other people's components may read parts of speech or lemmas.
        is_stock = set(factories.values()) <= {
            *_GRAMMAR,
            "ner",
            "tok2vec",
            "curated_transformer",
            "transformer",
        }
        self._unused = [name for name in factories if is_stock and factories[name] in _GRAMMAR]
        self._unused += [  # a shared encoder that only they listen to
            name
            for name, component in nlp.pipeline
            if is_stock
            and factories[name] == "tok2vec"
            and set(component.listening_components) <= set(self._unused)
        ]
        self._tuned: dict[Any, nn.Module] = {}

    def identity(self) -> Any:
        return [zlib.crc32(self.nlp.to_bytes(exclude=["vocab"])), self.precision]

    def label(self, sentences: list[Sentence]) -> np.ndarray:
        """`[tokens]` indices of BIOES tags."""
        # A batch is padded to its longest text.
        passages = sorted(_passages(sentences), key=lambda each: sum(len(s.text) for s in each))
        texts = [" ".join(sentence.text for sentence in passage) for passage in passages]
        found: dict[int, list[TokenSpan]] = {}
        with self._tuned_networks():
            docs = self.nlp.pipe(texts, batch_size=_BATCH_PASSAGES, disable=self._unused)
            for passage, doc in zip(passages, docs, strict=True):
                entities = [(each.start_char, each.end_char, each.label_) for each in doc.ents]
                offset = 0
                for sentence in passage:
                    found[id(sentence)] = self._on_tokens(entities, sentence, offset)
                    offset += len(sentence.text) + 1
        paths = [_path(self._tagset, found[id(each)], len(each)) for each in sentences]
        return np.concatenate(paths).astype(np.int16)

    def _on_tokens(
        self, entities: list[tuple[int, int, str]], sentence: Sentence, offset: int
    ) -> list[TokenSpan]:
        starts = [offset + start for start in sentence.starts]
        ends = [start + len(word) for start, word in zip(starts, sentence.words, strict=True)]
        spans = [(bisect_right(ends, a), bisect_left(starts, b), kind) for a, b, kind in entities]
        return drop_overlaps([span for span in spans if span[0] < span[1]])

    @contextmanager
    def _tuned_networks(self) -> Iterator[None]:
        """Swap in a faster twin of each torch network, and leave the pipeline as it was."""
        originals = {
            shim: shim._model
            for _, component in self.nlp.pipeline
            if hasattr(getattr(component, "model", None), "walk") and self.precision != "float32"
            for layer in component.model.walk()
            for shim in layer.shims
            if isinstance(shim._model, nn.Module)
            and all(w.is_cpu for w in shim._model.parameters())
        }
        for shim, network in originals.items():
            if shim not in self._tuned:
                self._tuned[shim] = with_tuned_linears(network, self.precision)
            shim._model = self._tuned[shim]
        try:
            yield
        finally:
            for shim, network in originals.items():
                shim._model = network

    def target(self, student: Classifier, rows: np.ndarray) -> np.ndarray:
        assert isinstance(student, SequenceTagger)
        return _path(student.tagset, self._tagset.decode(rows.tolist()), len(rows))

    def annotate(self, sentences: list[Sentence], rows: list[np.ndarray], layer: str) -> None:
        for sentence, path in zip(sentences, rows, strict=True):
            spans = self._tagset.decode(path.tolist())
            sentence.layers[layer] = {(first, stop): ((kind, 1.0),) for first, stop, kind in spans}


def _load(source: str | os.PathLike[str]) -> Any:
    spacy = import_extra("spacy", "spacy", "A spaCy pipeline as teacher")
    if not Path(source).exists() and source not in _installed():
        raise NotFoundError(f"{source} is not installed. Run: python -m spacy download {source}")
    try:
        return spacy.load(Path(source) if Path(source).exists() else source)
    except Exception as error:  # a pipeline runs its own packages' code, which may raise anything
        raise ModelError(
            f"spaCy could not load {source} ({error}). Check the versions of what it needs."
        ) from error


def _passages(sentences: list[Sentence]) -> list[list[Sentence]]:
    passages: list[list[Sentence]] = []
    size, last = 0, None
    for sentence in sentences:
        size, context = size + len(sentence.text), sentence.context
        if not (context and last and context.passage is last.passage) or size > _PASSAGE_CHARACTERS:
            passages.append([])
            size = len(sentence.text)
        passages[-1].append(sentence)
        last = context
    return passages


def _path(tagset: TagSet, spans: list[TokenSpan], length: int) -> np.ndarray:
    """The spans as tag indices. Types that the tags lack are left out."""
    known = [span for span in spans if span[2] in tagset.types]
    return np.array([tagset.tags.index(tag) for tag in tagset.spell(known, length, tagset.scheme)])
