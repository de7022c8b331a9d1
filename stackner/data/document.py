"""A text of any length and its sentences."""

from collections.abc import Sequence
from typing import Any

from stackner.data.context import link_sentences
from stackner.data.labels import Label
from stackner.data.masking import Masks
from stackner.data.sentence import Sentence
from stackner.data.splitter import SentenceSplitter
from stackner.data.views import Span
from stackner.text.render import result_page, result_to_html
from stackner.text.tokenizer import Tokenizer


class Document:
    """A text split into sentences. `span.start` and `span.end` index `document.text`.

    With `split=False` the whole text is one Sentence, which is how a classifier reads it.
    """

    def __init__(self, text: str, split: bool = True, tokenization: str = "conll") -> None:
        self.text = text
        self._is_split, self._tokenization = split, tokenization
        self.sentences = self._split() if split else [Sentence(text, Tokenizer(tokenization))]

    def _split(self, keep: Sequence[tuple[int, int]] = ()) -> list[Sentence]:
        sentences = SentenceSplitter(True, self._tokenization).split(self.text, keep)
        if len(sentences) > 1:
            link_sentences(sentences)
        return sentences

    def keep_whole(self, ranges: Sequence[tuple[int, int]]) -> None:
        """Make each `(start, end)` whole tokens of one sentence. Call it before labelling."""
        if self._is_split:
            self.sentences = self._split(ranges)
        else:
            self.sentences[0].split_tokens(ranges)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        link_sentences(self.sentences)

    def get_labels(self, layer: str | None = None) -> list[Label]:
        return [label for sentence in self.sentences for label in sentence.get_labels(layer)]

    @property
    def labels(self) -> list[Label]:
        return self.get_labels()

    def get_spans(self, layer: str | None = None) -> list[Span]:
        return [span for sentence in self.sentences for span in sentence.get_spans(layer)]

    def to_dict(self, layer: str | None = None) -> dict[str, Any]:
        """The text, its labelled spans and tokens with their offsets, and any class labels."""
        text, spans, classes = self.text, [], []
        for sentence in self.sentences:
            offset, words, starts = sentence.start_position, sentence.words, sentence.starts
            for place, value, score in sentence.inner_values(layer):
                first, last = (place, place) if isinstance(place, int) else (place[0], place[1] - 1)
                start, end = offset + starts[first], offset + starts[last] + len(words[last])
                span = {"text": text[start:end], "start": start, "end": end}
                spans.append(span | {"label": value, "score": score})
            for name, places in sentence.layers.items():
                if None in places and layer in (None, name):
                    classes += [{"label": value, "score": score} for value, score in places[None]]
        return {"text": self.text, "spans": spans} | ({"labels": classes} if classes else {})

    def masked(self, layer: str | None = None) -> str:
        """The text with a placeholder such as `<PER_1>` for each span and its other mentions."""
        layers = {name for sentence in self.sentences for name in sentence.layers}
        if layers and layer is not None and layer not in layers:  # it would mask nothing
            raise ValueError(f"There is no layer {layer!r}. Use one of {sorted(layers)}.")
        return Masks([self], layer).apply(self)

    def __repr__(self) -> str:
        labels = [
            label.value if isinstance(label.data_point, Sentence) else label.shortstring
            for label in self.labels
        ]
        plain = f'Document[{len(self.sentences)}]: "{self.text}"'
        return f"{plain} → [{', '.join(labels)}]" if labels else plain

    def marks(self) -> list[tuple[int, int, str]]:
        """`(start, end, label)` for drawing. The labels of a whole text make one mark."""
        result = self.to_dict()
        classes = ", ".join(label["label"] for label in result.get("labels", ()))
        whole = [(0, len(self.text.rstrip()), classes)] if classes else []
        return [(span["start"], span["end"], span["label"]) for span in result["spans"]] or whole

    def to_html(self) -> str:
        """A whole page, which needs no other file."""
        return result_page(self.to_dict())

    def _repr_html_(self) -> str:
        return result_to_html(self.to_dict())
