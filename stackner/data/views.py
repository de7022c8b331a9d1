"""Tokens and spans: views of a sentence, which owns the text and the labels."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from stackner.data.labels import Label, Labelled, Layers

if TYPE_CHECKING:
    from torch import Tensor

    from stackner.data.sentence import Sentence


def joined_row(vectors: dict[str, "Tensor"], row: int) -> "Tensor":
    import torch

    return torch.cat([torch.empty(0)] if not vectors else [rows[row] for rows in vectors.values()])


class _TokenRange(Labelled):
    """The tokens `first` to `stop` (exclusive) of a sentence."""

    def __init__(self, sentence: "Sentence", first: int, stop: int) -> None:
        self.sentence = sentence
        self.first = first
        self.stop = stop

    @property
    def layers(self) -> Layers:
        return self.sentence.layers

    @property
    def text(self) -> str:
        return self.sentence.text[self.sentence.starts[self.first] : self.end_position]

    @property
    def start_position(self) -> int:
        """Code points from the start of the sentence."""
        return self.sentence.starts[self.first]

    @property
    def end_position(self) -> int:
        return self.sentence.starts[self.stop - 1] + len(self.sentence.words[self.stop - 1])

    @property
    def start(self) -> int:
        """Code points from the start of the whole text."""
        return self.sentence.start_position + self.sentence.starts[self.first]

    @property
    def end(self) -> int:
        return self.sentence.start_position + self.end_position

    def to_dict(self, layer: str | None = None, tag_type: str | None = None) -> dict[str, Any]:
        return {
            "text": self.text,
            "start_pos": self.start_position,
            "end_pos": self.end_position,
            "labels": [label.to_dict() for label in self.get_labels(layer or tag_type)],
        }

    @property
    def tag(self) -> str:
        return self._first_label()[0]

    @property
    def score(self) -> float:
        return self._first_label()[1]

    def _first_label(self) -> tuple[str, float]:
        """As `get_label()` but with no objects built, since this is how results are read."""
        layers = self.sentence.layers
        for name in layers if len(layers) == 1 else self._layer_names(None):
            if labels := layers[name].get(self.place):
                return labels[0]
        return "O", 1.0

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _TokenRange):
            return NotImplemented
        return self.sentence is other.sentence and self.place == other.place

    def __hash__(self) -> int:
        return hash((id(self.sentence), self.place))


class Token(_TokenRange):
    """One word or punctuation mark."""

    def __init__(self, sentence: "Sentence", index: int) -> None:
        super().__init__(sentence, index, index + 1)
        self.place = index

    @property
    def idx(self) -> int:
        """The place in the sentence, counted from 1."""
        return self.stop

    @property
    def whitespace_after(self) -> int:
        """How many characters lie between this token and the next, or the end of the sentence."""
        sentence = self.sentence
        following = sentence.starts[self.stop] if self.stop < len(sentence) else len(sentence.text)
        return following - self.end_position

    @property
    def embedding(self) -> "Tensor":
        """`[width]`: the vectors of every `embed()` call joined, or empty before the first."""
        return joined_row(self.sentence.token_vectors, self.first)

    def get_embedding(self) -> "Tensor":
        return self.embedding

    # Flair's older names.
    add_tag, get_tag = Labelled.set_label, Labelled.get_label

    def get_tags_proba_dist(self, layer: str) -> list[Label]:
        """Every tag's probability, after `predict(return_probabilities_for_all_classes=True)`."""
        if layer not in self.sentence.tag_distributions:
            return []
        tags, rows = self.sentence.tag_distributions[layer]
        return [Label(self, tag, score) for tag, score in zip(tags, rows[self.first], strict=True)]

    @property
    def unlabeled_identifier(self) -> str:
        return f'Token[{self.first}]: "{self.text}"'


class Span(_TokenRange):
    """A run of tokens, made by slicing a sentence. It joins `get_spans()` once it has a label."""

    def __init__(
        self, sentence: "Sentence", first: int, stop: int, layer: str | None = None
    ) -> None:
        self.sentence, self.first, self.stop = sentence, first, stop
        self.place = (first, stop)
        self._found_in = layer

    def _layer_names(self, layer: str | None) -> list[str]:
        # With gold and predicted labels on one span, `tag` is that of the layer it was asked from.
        return sorted(super()._layer_names(layer), key=lambda name: name != self._found_in)

    @property
    def tokens(self) -> list[Token]:
        return self.sentence.tokens[self.first : self.stop]

    @property
    def embedding(self) -> "Tensor":
        """`[width]`: the mean of its tokens' vectors, or empty before the first `embed()` call."""
        first, *others = (token.embedding for token in self)
        return sum(others, first) / len(self)

    def get_embedding(self) -> "Tensor":
        return self.embedding

    def __len__(self) -> int:
        return self.stop - self.first

    def __iter__(self) -> Iterator[Token]:
        return iter(self.tokens)

    def __getitem__(self, index: int) -> Token:
        return self.tokens[index]

    @property
    def unlabeled_identifier(self) -> str:
        return f'Span[{self.first}:{self.stop}]: "{self.text}"'
