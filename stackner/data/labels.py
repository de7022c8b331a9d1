"""Labels, and the methods that sentences, spans and tokens share to keep them."""

from dataclasses import dataclass
from typing import Any

# What a label is attached to: the sentence (None), one token (its index) or a range of tokens.
Place = None | int | tuple[int, int]
# layer -> place -> (value, score) pairs. Plain values, so labelling builds no objects or cycles.
Layers = dict[str, dict[Place, tuple[tuple[str, float], ...]]]


@dataclass(frozen=True, repr=False)
class Label:
    """A value, its confidence, and the sentence, span or token that it describes."""

    data_point: Labelled
    value: str
    score: float = 1.0

    @property
    def shortstring(self) -> str:
        return f'"{self.data_point.text}"/{self.value}'

    @property
    def unlabeled_identifier(self) -> str:
        return self.data_point.unlabeled_identifier

    @property
    def labeled_identifier(self) -> str:
        return f"{self.unlabeled_identifier}/{self.value}"

    def to_dict(self) -> dict[str, Any]:
        return {"value": self.value, "confidence": self.score}

    def __repr__(self) -> str:
        return f"{self.unlabeled_identifier} → {self.value} ({self.score:.4f})"


def _pair(layer: str, value: str | None, score: float) -> tuple[str, float]:
    if not layer or value is None:
        raise TypeError('A label needs a layer and a value, as in add_label("ner", "PER").')
    return value, float(score)


class Labelled:
    """Something that carries labels in named layers, such as "ner" or "upos"."""

    place: Place

    @property
    def layers(self) -> Layers:
        raise NotImplementedError

    @property
    def text(self) -> str:
        raise NotImplementedError

    @property
    def unlabeled_identifier(self) -> str:
        raise NotImplementedError

    # `typename` and `label_type` are Flair's names for `layer`.

    def add_label(
        self, layer: str = "", value: str | None = None, score: float = 1.0, *, typename: str = ""
    ) -> Labelled:
        """Add a label beside those that the layer already has here."""
        pair = _pair(layer or typename, value, score)
        places = self.layers.setdefault(layer or typename, {})
        places[self.place] = (*places.get(self.place, ()), pair)
        return self

    def set_label(
        self, layer: str = "", value: str | None = None, score: float = 1.0, *, typename: str = ""
    ) -> Labelled:
        """Replace the labels that the layer has here."""
        pair = _pair(layer or typename, value, score)
        self.layers.setdefault(layer or typename, {})[self.place] = (pair,)
        return self

    def remove_labels(self, layer: str = "", *, typename: str = "") -> None:
        self.layers.get(layer or typename, {}).pop(self.place, None)

    def get_labels(
        self,
        layer: str | None = None,
        *,
        label_type: str | None = None,
        typename: str | None = None,
    ) -> list[Label]:
        """Its own labels. A sentence then gives those of its spans and tokens, in text order."""
        layer = layer or label_type or typename
        return self._own_labels(layer) + self._inner_labels(layer)

    def get_label(self, layer: str | None = None, *, label_type: str | None = None) -> Label:
        """The first label of the layer, or one with the value `O`."""
        labels = self.get_labels(layer or label_type)
        return labels[0] if labels else Label(self, "O")

    def has_label(self, layer: str) -> bool:
        return bool(self.get_labels(layer))

    @property
    def labels(self) -> list[Label]:
        return self.get_labels()

    @property
    def annotation_layers(self) -> dict[str, list[Label]]:
        """A copy of the labels, by layer."""
        return {name: labels for name in self.layers if (labels := self.get_labels(name))}

    @property
    def tag(self) -> str:
        return self.get_label().value

    @property
    def score(self) -> float:
        return self.get_label().score

    def _layer_names(self, layer: str | None) -> list[str]:
        return [name for name in self.layers if layer in (None, name)]

    def _own_labels(self, layer: str | None) -> list[Label]:
        return [
            Label(self, value, score)
            for name in self._layer_names(layer)
            for value, score in self.layers[name].get(self.place, ())
        ]

    def _inner_labels(self, layer: str | None) -> list[Label]:
        return []

    def __repr__(self) -> str:
        own = "; ".join(f"{label.value} ({label.score:.4f})" for label in self._own_labels(None))
        return f"{self.unlabeled_identifier} → {own}" if own else self.unlabeled_identifier
