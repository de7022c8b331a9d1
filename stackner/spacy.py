"""A spaCy pipeline component: `nlp.add_pipe("stackner")` fills `doc.ents`.

spaCy imports this module whenever it starts, so the model's imports wait until it is used.
"""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spacy.language import Language
from spacy.scorer import get_ner_prf
from spacy.tokens import Doc, SpanGroup
from spacy.training import Example
from spacy.util import filter_spans

from stackner.errors import NotFoundError
from stackner.files import PathLike

if TYPE_CHECKING:
    from stackner.data import Document
    from stackner.models import SequenceTagger

_MARK = "stackner_models"
_SAVED_FILE = "model.safetensors"


class Recognizer:
    """Entities that earlier components set are kept, and win over ours.

    `doc.spans["stackner"]` holds ours, with their scores in its `attrs["scores"]`.
    """

    def __init__(self, model: str, device: str | None, precision: str, threshold: float) -> None:
        self.model = model
        self.device = device
        self.precision = precision
        self.threshold = threshold
        self._tagger: SequenceTagger | None = None

    def _load(self, source: PathLike) -> "SequenceTagger":
        from stackner.models import SequenceTagger

        return SequenceTagger.load(source, self.device, self.precision)

    @property
    def tagger(self) -> "SequenceTagger":
        return self._tagger or self.from_source()

    def from_source(self) -> "SequenceTagger":
        self._tagger = self._load(self.model)
        return self._tagger

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted(self._tagger.label_names)) if self._tagger else ()

    def __call__(self, doc: Doc) -> Doc:
        return self._fill(doc, self.tagger.tag(doc.text, self.threshold))

    def pipe(self, docs: Iterable[Doc], batch_size: int | None = None) -> Iterator[Doc]:
        """spaCy passes `batch_size`, but batches are sized by their text."""
        originals, copies = tee(docs)
        tagged = self.tagger.pipe((doc.text for doc in copies), self.threshold)
        return map(self._fill, originals, tagged, strict=True)

    def _fill(self, doc: Doc, document: "Document") -> Doc:
        found = document.get_spans()
        # spaCy's tokens may be coarser than ours.
        spans: list[Any] = [
            doc.char_span(span.start, span.end, span.tag, alignment_mode="expand") for span in found
        ]
        doc.spans["stackner"] = SpanGroup(
            doc, spans=spans, attrs={"scores": [s.score for s in found]}
        )
        free = [span for span in spans if not any(token.ent_type for token in span)]
        doc.ents = (*doc.ents, *filter_spans(free))
        return doc

    def score(self, examples: Iterable[Example], **_: Any) -> dict[str, Any]:
        return get_ner_prf(examples)

    def to_disk(self, path: PathLike, *, exclude: Iterable[str] = ()) -> None:
        self.tagger.save(Path(path) / _SAVED_FILE)

    def from_disk(self, path: PathLike, *, exclude: Iterable[str] = ()) -> "Recognizer":
        # A pipeline that the first release saved has only the model's name, in its config.
        self._tagger = self._load(Path(path) / _SAVED_FILE if Path(path).exists() else self.model)
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.to_disk(folder)
            return (Path(folder) / _SAVED_FILE).read_bytes()

    def from_bytes(self, content: bytes, *, exclude: Iterable[str] = ()) -> "Recognizer":
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / _SAVED_FILE).write_bytes(content)
            return self.from_disk(folder)


@Language.factory(
    "stackner",
    assigns=["doc.ents", "doc.spans", "token.ent_iob", "token.ent_type"],
    default_config={"model": "ner", "device": None, "precision": "auto", "threshold": 0.0},
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
)
def make_recognizer(
    nlp: Language, name: str, model: str, device: str | None, precision: str, threshold: float
) -> Recognizer:
    recognizer = Recognizer(model, device, precision, threshold)
    # spaCy builds a saved pipeline from its config and only then hands over the saved model. The
    # source may be gone by then, or need a download, so a mark in `meta` says not to load it.
    if nlp.meta.get(_MARK, {}).get(name) != model:
        with contextlib.suppress(NotFoundError):  # `from_bytes` may follow; else first use raises
            recognizer.from_source()
    nlp.meta[_MARK] = nlp.meta.get(_MARK, {}) | {name: model}
    return recognizer
