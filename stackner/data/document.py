"""A text of any length and its sentences."""

from typing import Any

from stackner.data.views import Span, Token
from stackner.render import spans_to_html


class Document:
    """A text split into sentences. `span.start` and `span.end` index `document.text`."""

    def __init__(self, text: str) -> None:
        from stackner.splitter import SentenceSplitter  # it builds on this package

        self.text = text
        self.sentences = SentenceSplitter().split(text)

    def get_spans(self, layer: str | None = None) -> list[Span]:
        return [span for sentence in self.sentences for span in sentence.get_spans(layer)]

    def to_dict(self, layer: str | None = None) -> dict[str, Any]:
        """The text and every label of a span or token, with offsets into the text."""
        labelled = [
            (label, point)
            for sentence in self.sentences
            for label in sentence.get_labels(layer)
            if isinstance(point := label.data_point, Span | Token)
        ]
        spans = [
            {
                "text": at.text,
                "start": at.start,
                "end": at.end,
                "label": label.value,
                "score": label.score,
            }
            for label, at in labelled
        ]
        return {"text": self.text, "spans": spans}

    def __repr__(self) -> str:
        labels = [label.shortstring for sentence in self.sentences for label in sentence.labels]
        plain = f'Document[{len(self.sentences)}]: "{self.text}"'
        return f"{plain} → [{', '.join(labels)}]" if labels else plain

    def _repr_html_(self) -> str:
        marks = [(span["start"], span["end"], span["label"]) for span in self.to_dict()["spans"]]
        return spans_to_html(self.text, marks)
