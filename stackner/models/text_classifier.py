"""A document embedding and a linear layer."""

import copy
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from stackner.data import Dictionary, Sentence
from stackner.errors import CorpusError
from stackner.evaluation.metrics import Scores, score_classes
from stackner.flair_gaps import accept_options
from stackner.models.classifier import Classifier
from stackner.models.lazy_network import torch_side
from stackner.runtime.decoding import class_decoder
from stackner.runtime.embeddings import embedder
from stackner.runtime.network import EncoderShape, TunedEncoder, scorer
from stackner.runtime.prediction import Decoder, Network, Prediction
from stackner.schemes import TokenSpan
from stackner.storage.description import Part
from stackner.storage.facts import Facts
from stackner.views.errors import ErrorView

if TYPE_CHECKING:
    from torch import Tensor

    from stackner.embeddings import DocumentEmbeddings


class TextClassifier(Classifier):
    """Gives a text one label or, with `multi_label`, each that is likelier than the threshold."""

    splits_sentences = False

    def __init__(
        self,
        embeddings: "DocumentEmbeddings",
        label_type: str,
        label_dictionary: Dictionary,
        multi_label: bool = False,
        multi_label_threshold: float = 0.5,
        **flair_options: Any,
    ) -> None:
        super().__init__()
        remedy = "To weigh a class more, repeat its texts in corpus.train"
        accept_options(flair_options, loss_weights=remedy)
        self.label_type = label_type
        self.label_dictionary = copy.deepcopy(label_dictionary)
        self.multi_label = multi_label
        self.multi_label_threshold = multi_label_threshold
        self._hold(embeddings)

    def _new_network(self, embeddings: Any) -> Any:
        return torch_side().ClassifierNetwork(embeddings, len(self.label_dictionary))

    def _own_settings(self) -> dict[str, Any]:
        names = ("label_type", "label_dictionary", "multi_label", "multi_label_threshold")
        return {name: getattr(self, name) for name in names}

    @property
    def document_embeddings(self) -> "DocumentEmbeddings":
        return self.embeddings

    @property
    def label_names(self) -> list[str]:
        return self.label_dictionary.idx2item

    def add_labels(self, labels: Iterable[str]) -> None:
        """Make room for new classes, which are unlikely until they are trained."""
        old, added = self.label_dictionary, [labels] if isinstance(labels, str) else labels
        dictionary = Dictionary(old.add_unk, [*old, *added])
        self.choose_outputs([old.item2idx.get(name) for name in dictionary])
        self.label_dictionary = dictionary
        self.facts = Facts(self.facts.trained_labels)

    def gold(self, sentence: Sentence, layer: str) -> list[TokenSpan]:
        values = {value for value, _ in sentence.layers.get(layer, {}).get(None, ())}
        return [(0, 1, value) for value in sorted(values)]

    def target(self, sentence: Sentence, dropped: Counter[str]) -> np.ndarray:
        values = [value for *_, value in self.gold(sentence, self.label_type)]
        if len(values) != 1 and not self.multi_label:
            raise CorpusError(
                f"{sentence.text[:60]!r} has {len(values)} {self.label_type!r} labels. Give each "
                "text one, or build the classifier with multi_label=True."
            )
        return np.array([[name in values for name in self.label_names]], np.float32)

    def target_from(self, teacher: "TextClassifier", distributions: np.ndarray) -> np.ndarray:
        known = dict(zip(teacher.label_names, distributions[0], strict=True))
        return np.array([[known.get(name, 0) for name in self.label_names]], np.float32)

    def loss(self, emissions: "Tensor", lengths: np.ndarray, targets: np.ndarray) -> "Tensor":
        return self.class_loss(emissions, targets, self.multi_label)

    def _scores(self, compared: ErrorView) -> Scores:
        return score_classes(compared.gold, compared.predicted)

    def _side_by_side(self, sentence: Sentence, *columns: list[TokenSpan]) -> str:
        labels = [",".join(value for *_, value in column) for column in columns]
        return "\t".join([*labels, " ".join(sentence.text.split())]) + "\n"

    def _tuned_network(self, part: Part, precision: str) -> tuple[Network, bool]:
        embed = embedder(part.child(part.settings["embeddings"], "embeddings"), precision)
        encode = TunedEncoder(part, [embed], EncoderShape(), precision)
        return scorer(part, encode, len(self.label_dictionary)), embed.reads_context

    def _decoding_choices(self) -> tuple[Any, ...]:
        return self.multi_label, self.multi_label_threshold, *self.label_names

    def decoder(self) -> Decoder:
        threshold = float(self.multi_label_threshold) if self.multi_label else None
        return class_decoder(list(self.label_names), threshold)

    def _annotate(
        self,
        sentence: Sentence,
        found: Prediction,
        layer: str,
        all_classes: bool = False,
        by_token: bool = False,
    ) -> None:
        pairs = zip((value for *_, value in found.spans), found.scores, strict=True)
        if all_classes:  # likeliest first, so that `get_label` still gives the answer
            pairs = zip(self.label_names, found.distributions[0].tolist(), strict=True)
        sentence.layers[layer] = {None: tuple(sorted(pairs, key=lambda pair: -pair[1]))}
