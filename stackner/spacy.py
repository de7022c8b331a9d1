"""A spaCy pipeline component: `nlp.add_pipe("stackner")` fills `doc.ents`.

spaCy imports this module whenever it starts, so the model's imports wait until it is used.
"""

from collections.abc import Iterable, Iterator
from itertools import tee
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc, SpanGroup
from spacy.util import filter_spans

from stackner.data import Document


class Recognizer:
    """Entities that earlier components set are kept, and win over ours.

    `doc.spans["stackner"]` holds ours, with their scores in its `attrs["scores"]`.
    """

    def __init__(self, model: str, device: str | None, precision: str, threshold: float) -> None:
        from stackner.models import SequenceTagger

        self.tagger = SequenceTagger.load(model, device, precision)
        self.threshold = threshold

    def __call__(self, doc: Doc) -> Doc:
        return self._fill(doc, self.tagger.tag(doc.text, self.threshold))

    def pipe(self, docs: Iterable[Doc], batch_size: int | None = None) -> Iterator[Doc]:
        """spaCy passes `batch_size`, but batches are sized by their text."""
        originals, copies = tee(docs)
        tagged = self.tagger.pipe((doc.text for doc in copies), self.threshold)
        return map(self._fill, originals, tagged)

    def _fill(self, doc: Doc, document: Document) -> Doc:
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


@Language.factory(
    "stackner",
    assigns=["doc.ents", "doc.spans"],
    default_config={"model": "ner", "device": None, "precision": "auto", "threshold": 0.0},
)
def make_recognizer(
    nlp: Language, name: str, model: str, device: str | None, precision: str, threshold: float
) -> Recognizer:
    return Recognizer(model, device, precision, threshold)
